-- Takes, give-backs and counts of quotas, any number in one call. The rules are those of `Tally::apply`.
--
-- Steps come in runs. Each run has two keys, a counter and a hash that is a page of its ledger, and one argument with
-- its packed steps. ARGV[1] is the least that a counter outlasts its window, and ARGV[2] how long to keep a page. The
-- answer is the time, and then each step's entry or error.

local TAKE, GIVE_BACK = 84, 66
local COUNTER, GRANTED, DENIED, GIVEN_BACK = 67, 71, 78, 85
local ENTRY, STEP, FIELD_SIZE, STEP_SIZE = '>BBI8I8', '>BI8I8I8I8I8', 12, 53
local STEP_START = '>BI8I8'
local sub, pack, unpack_as = string.sub, struct.pack, struct.unpack

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local stored, written, answers = redis.call('MGET', unpack(KEYS)), {}, { now }

local function is_corrupt(entry)
  return entry and (#entry ~= 18 or string.byte(entry) ~= 1)
end

-- The units used, the end of the window, and its length.
local function current(counter, steps)
  local _, _, used, ends = unpack_as(ENTRY, counter or string.rep('\0', 18))
  local _, _, _, length, shift = unpack_as(STEP, steps, FIELD_SIZE + 1)
  if ends > now then
    return used, ends, length
  end
  local next = now + length - (now + shift) % length
  return 0, counter and next - ends < length - math.floor(length / 24) and next + length or next, length
end

local function run(key, page, counter, steps, fields)
  local ledger, first, updates, recent, gives_back = redis.call('HMGET', page, unpack(fields)), #answers, {}, {}, false
  local before, ends, length = current(counter, steps)
  local used, count, grant = before, 0, pack(ENTRY, 1, GRANTED, 0, ends)
  for i = 1, #fields do
    local field, at = fields[i], (i - 1) * STEP_SIZE + FIELD_SIZE + 1
    local step, limit, cost = unpack_as(STEP_START, steps, at)
    local earlier, entry = recent[field] or ledger[i], nil
    if earlier and is_corrupt(earlier) then
      earlier = ''
    elseif step == TAKE and not earlier then
      if used + cost <= limit then
        used, entry = used + cost, grant
      else
        entry = pack(ENTRY, 1, DENIED, used, ends)
      end
    elseif step == GIVE_BACK then
      local granted_until = select(6, unpack_as(STEP, steps, at))
      if earlier then
        local _, was, _, its_end = unpack_as(ENTRY, earlier)
        granted_until = was == GRANTED and its_end
      end
      used, gives_back = granted_until == ends and math.max(used - cost, 0) or used, true
      entry = pack(ENTRY, 1, GIVEN_BACK, used, ends)
    end
    if entry then
      recent[field], updates[count + 1], updates[count + 2], count = entry, field, entry, count + 2
    end
    answers[first + i] = entry or earlier or pack(ENTRY, 1, COUNTER, used, ends)
  end
  if count == 0 then
    return
  end
  -- A full server takes no new units, but must not lose those that come back.
  local outcome = (gives_back and insist or redis.pcall)('HSET', page, unpack(updates))
  if type(outcome) == 'table' then
    for i = 1, #fields do
      answers[first + i] = outcome
    end
    return
  end
  redis.call('PEXPIRE', page, ARGV[2])
  if used ~= before then
    written[key] = pack(ENTRY, 1, COUNTER, used, ends)
    redis.call('SET', key, written[key], 'PX', string.format('%.0f', ends - now + math.max(length, ARGV[1])))
  end
end

for r = 1, #KEYS / 2 do
  local key, steps, fields = KEYS[2 * r - 1], ARGV[r + 2], {}
  for i = 1, #steps / STEP_SIZE do
    fields[i] = sub(steps, (i - 1) * STEP_SIZE + 1, (i - 1) * STEP_SIZE + FIELD_SIZE)
  end
  local counter = written[key] or stored[2 * r - 1]
  if is_corrupt(counter) then
    for _ = 1, #fields do
      answers[#answers + 1] = ''
    end
  else
    run(key, KEYS[2 * r], counter, steps, fields)
  end
end
return answers
