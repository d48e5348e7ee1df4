-- Takes one member's report, and answers with its share, the pause, and how many entries were skipped.
-- The README has the format. Only the summary looks at every member, so a fleet's load grows with its size and no faster.
local key, field = KEYS[1], ARGV[1]
local wanted, held, own_pause = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local WHOLE, LIFE, SUMMARY_LIFE, LONGEST_PAUSE = 1000000, 2000, 200, 30 * 86400000
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- So many whole numbers after the format's, or nil.
local function read(text, count)
  local numbers = {string.match(text or '', '^1' .. string.rep(' (%d+)', count) .. '$')}
  for at, digits in ipairs(numbers) do
    if #digits > 15 then return nil end
    numbers[at] = tonumber(digits)
  end
  return numbers[1] and numbers
end

local function write(name, ...)
  redis.call('HSET', key, name, string.format('1' .. string.rep(' %.0f', select('#', ...)), ...))
end

-- An idle member keeps a little, so that its next call shows that it wants more.
local function least_among(members)
  return math.ceil(WHOLE / 10 / members)
end

local stored = redis.call('HMGET', key, field, 'pause', 'summary:1')
local own, pause, summary = read(stored[1], 3), read(stored[2], 1), read(stored[3], 7)
local stale_at, members, level, spare, all_held, frozen_until, skipped = unpack(summary or {0, 1, 0, 0, 0, 0, 0})

-- A member that holds a share and has no entry shows that the store was away. Others may hold theirs too, so for a while
-- nobody takes more.
if held >= 0 and not (own and own[3] > now) then
  frozen_until = now + LIFE
end
held = math.max(held, 0)
all_held = all_held + held - (own and own[2] or 0)

-- The second test is for a store whose clock was set back.
if stale_at <= now or stale_at > now + LIFE then
  write(field, wanted, held, now + LIFE)
  local entries, wants = redis.call('HGETALL', key), {}
  all_held, skipped, frozen_until = 0, 0, math.min(frozen_until, now + LIFE)
  for at = 1, #entries, 2 do
    if string.sub(entries[at], 1, 7) == 'member:' then
      local entry = read(entries[at + 1], 3)
      if not entry or entry[2] > WHOLE then
        skipped = skipped + 1
      elseif entry[3] <= now or entry[3] > now + 2 * LIFE then
        redis.call('HDEL', key, entries[at])
      else
        wants[#wants + 1], all_held = entry[1], all_held + entry[2]
      end
    end
  end
  -- Max-min fairness: those who want least are served first, and the rest get the same `level`.
  table.sort(wants)
  local left = WHOLE
  stale_at, members, level = now + SUMMARY_LIFE, #wants, WHOLE
  for at, want in ipairs(wants) do
    local equal, served = left / (members - at + 1), math.max(want, least_among(members))
    if served > equal then
      level, left = math.floor(equal), 0
      break
    end
    left = left - served
  end
  spare = math.floor(left / members)
end

local least = least_among(math.max(members, 1))
local fair = math.min(math.max(wanted, least), level) + spare
local free = frozen_until > now and 0 or math.max(WHOLE - all_held, 0)
local share = math.min(math.max(math.min(fair, held + free), least), WHOLE)
write(field, wanted, share, now + LIFE)
write('summary:1', stale_at, members, level, spare, math.max(all_held + share - held, 0), frozen_until, skipped)

local pause_ends = pause and pause[1] <= now + LONGEST_PAUSE and pause[1] or 0
if now + own_pause > pause_ends and own_pause > 0 then
  pause_ends = now + own_pause
  write('pause', pause_ends)
end
redis.call('PEXPIRE', key, string.format('%.0f', math.max(LIFE, pause_ends - now)))
return {share, math.max(pause_ends - now, 0), skipped + ((stored[2] and not pause) and 1 or 0)}
