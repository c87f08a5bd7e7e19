-- Reads and conditional writes of records, any number in one call.
--
-- KEYS[i] has three arguments: a prefix, the record, and the milliseconds to keep it. The last argument has one letter
-- for each key:
--   R  read only
--   P  write if the stored record starts with the prefix, and answer with the time that it had left
--   O  write if it starts with the prefix, or if there is none
--
-- The answer is a number after a write, {record, time left} or false otherwise, or an error for that key alone.

local R, P = 82, 80
local KEYS, ARGV, byte, find, pcall = KEYS, ARGV, string.byte, string.find, redis.pcall
local stored, modes, written, answers = redis.call('MGET', unpack(KEYS)), ARGV[#ARGV], {}, {}

for i = 1, #KEYS do
  local key, at = KEYS[i], 3 * i
  local mode, old = byte(modes, i), written[key] or stored[i]
  if mode == R or (old and find(old, ARGV[at - 2], 1, true) ~= 1) or (not old and mode == P) then
    answers[i] = old and { old, redis.call('PTTL', key) }
  else
    local left, record = mode == P and redis.call('PTTL', key) or 0, ARGV[at - 1]
    local answer = pcall('SET', key, record, 'PX', ARGV[at])
    if answer.err then
      answer = insist('SET', key, record, 'PX', ARGV[at])
    end
    if answer.err then
      answers[i] = answer
    else
      answers[i], written[key] = left, record
    end
  end
end
return answers
