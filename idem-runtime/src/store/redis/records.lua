-- Reads and conditional writes of records, any number in one call.
--
-- KEYS[i] has three arguments: a guard, the record, and the milliseconds to keep it. The guard is one letter and
-- then a prefix:
--   R  read only
--   P  write if the stored record starts with the prefix, and answer with the time that it had left
--   O  write if it starts with the prefix, or if there is none
--
-- The answer is a number after a write, {record, time left} or false otherwise, or an error for that key alone.

local R, P = 82, 80
local stored, written, answers = redis.call('MGET', unpack(KEYS)), {}, {}

for i = 1, #KEYS do
  local key, guard = KEYS[i], ARGV[3 * i - 2]
  local mode, old = string.byte(guard), written[key] or stored[i]
  if mode == R or (old and string.sub(old, 1, #guard - 1) ~= string.sub(guard, 2)) or (not old and mode == P) then
    answers[i] = old and { old, redis.call('PTTL', key) }
  else
    local left = mode == P and redis.call('PTTL', key) or 0
    local answer = insist('SET', key, ARGV[3 * i - 1], 'PX', ARGV[3 * i])
    if answer.err then
      answers[i] = answer
    else
      answers[i], written[key] = left, ARGV[3 * i - 1]
    end
  end
end
return answers
