-- Takes, give-backs and counts of quotas, any number in one call. The rules are those of `Tally::apply`.
--
-- Each step has two keys, its counter and its ledger entry, and one packed argument. ARGV[1] and ARGV[2] are how long
-- to keep the entry of a take and of a give-back. The answer is the time, and then each step's entry or error.

local TAKE, GIVE_BACK = 84, 66
local COUNTER, GRANTED, DENIED, GIVEN_BACK = 67, 71, 78, 85
local ENTRY, STEP = '>BBI8I8', '>BI8I8I8I8I8'

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local stored, counters, written, answers = redis.call('MGET', unpack(KEYS)), {}, {}, { now }

local function is_corrupt(entry)
  return entry and (#entry ~= 18 or string.byte(entry) ~= 1)
end

local function counter_of(key, entry, length, shift)
  if not counters[key] then
    local _, _, used, ends = struct.unpack(ENTRY, entry or string.rep('\0', 18))
    if ends <= now then
      used, ends = 0, now + length - (now + shift) % length
    end
    counters[key] = { used = used, before = used, ends = ends }
  end
  return counters[key]
end

local function apply(counter, key, earlier, step, limit, cost, granted_until)
  local kind, used, outcome = COUNTER, counter.used, nil
  if step == TAKE then
    if earlier then
      touch(key)
      return earlier
    end
    kind = used + cost <= limit and GRANTED or DENIED
    used = kind == GRANTED and used + cost or used
  elseif step == GIVE_BACK then
    if earlier then
      local _, was, _, ends = struct.unpack(ENTRY, earlier)
      granted_until = was == GRANTED and ends
    end
    kind, used = GIVEN_BACK, granted_until == counter.ends and math.max(used - cost, 0) or used
  end
  local entry = struct.pack(ENTRY, 1, kind, used, counter.ends)
  if step == TAKE then
    outcome = redis.pcall('SET', key, entry, 'PX', ARGV[1])
  elseif step == GIVE_BACK then
    outcome = set(key, entry, ARGV[2])
  end
  if outcome and outcome.err then
    return outcome
  elseif outcome then
    counter.used, written[key] = used, entry
  end
  return entry
end

for i = 1, #ARGV - 2 do
  local step, limit, cost, length, shift, granted_until = struct.unpack(STEP, ARGV[i + 2])
  local ledger = KEYS[2 * i]
  local earlier = written[ledger] or stored[2 * i]
  if is_corrupt(stored[2 * i - 1]) or is_corrupt(earlier) then
    answers[i + 1] = ''
  else
    local counter = counter_of(KEYS[2 * i - 1], stored[2 * i - 1], length, shift)
    answers[i + 1] = apply(counter, ledger, earlier, step, limit, cost, granted_until)
  end
end

for key, counter in pairs(counters) do
  if counter.used ~= counter.before then
    local keep = string.format('%.0f', counter.ends - now + ARGV[1])
    redis.call('SET', key, struct.pack(ENTRY, 1, COUNTER, counter.used, counter.ends), 'PX', keep)
  end
end
return answers
