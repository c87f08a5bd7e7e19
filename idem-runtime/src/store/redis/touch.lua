-- Answers 1 if the record was there to be touched.

return touch(KEYS[1])
