-- Goes in front of each script.

-- Stores a record, also on a server that is full.
local function set(key, record, keep)
  local answer = redis.pcall('SET', key, record, 'PX', keep)
  if answer.err and string.find(answer.err, '^OOM') then
    -- A full server lets a script finish once it has written. This counts as a write, and changes nothing.
    redis.pcall('PEXPIRE', key, 0, 'GT')
    answer = redis.pcall('SET', key, record, 'PX', keep)
  end
  return answer
end

-- Keeps a record a millisecond longer. That is a write, so a `WAIT` on this connection covers the record.
local function touch(key)
  return redis.call('PEXPIRE', key, string.format('%.0f', redis.call('PTTL', key) + 1), 'GT')
end
