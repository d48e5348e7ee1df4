-- Takes one member's report. It answers with its share, a newcomer's wait, how many entries were skipped, and the pauses.
-- The README has the format. Only the summary looks at every member, so a fleet's load grows with its size and no faster.
local key, field, owed_field = KEYS[1], 'member:' .. ARGV[1], 'owed:' .. ARGV[1]
local wanted, held, turn, owed = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local quotas, is_leaving, needed, needed_for = ARGV[6], ARGV[7] == '1', tonumber(ARGV[8]), tonumber(ARGV[9])
local FIRST_PAUSE, MOST_PAUSES, SMALL = 10, 1000, 32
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

-- Of pairs of a share and its end: the greatest share that has not ended, its end, and the last end.
local function still_used(text, since)
  local most, most_ends, last_ends = 0, now, now
  for share, ends in string.gmatch(text, ' (%d+) (%d+)') do
    share, ends = math.min(tonumber(share), WHOLE), since + tonumber(ends)
    if ends > now and share > most then most, most_ends = share, ends end
    last_ends = math.max(last_ends, ends)
  end
  return most, most_ends, last_ends
end

-- An idle member keeps a little, so that its next call shows that it wants more.
local function least_among(members)
  return math.ceil(WHOLE / 10 / members)
end

local stored = redis.call('HMGET', key, field, 'pause', 'summary:1', 'pauses:1', 'claim:1', 'turn:1')
local own, pause, summary = read(stored[1], 3), read(stored[2], 1), read(stored[3], 7)
local stale_at, members, level, spare, all_held, frozen_until, skipped = unpack(summary or {0, 1, 0, 0, 0, 0, 0})
local is_new, latest_end = held < 0, now + LIFE

-- A member that holds a share and has no entry shows that the store was away. Others may hold theirs too, so for a while
-- nobody takes more.
if not is_new and not (own and own[3] > now) then
  frozen_until = now + LIFE
end
held = math.max(held, 0)
all_held = all_held + held - (own and own[2] or 0)

-- A newcomer's first turn comes after those that the others have had, or are waiting for.
local first_turn = math.max((read(stored[6], 1) or {0})[1], now)
-- In a large fleet, a new summary for each that comes or goes would swamp the store when all restart.
local is_small = members < SMALL
-- The last test is for a store whose clock was set back.
local is_summed_up = is_new and is_small or stale_at <= now or stale_at > now + LIFE
if is_summed_up then
  first_turn = now
  write(field, wanted, held, now + LIFE)
  local entries, wants, is_member = redis.call('HGETALL', key), {}, {}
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
        is_member[string.sub(entries[at], 8)] = true
      end
    end
  end
  -- What a process that has gone used of a quota stays taken.
  local abandoned, first_freed = 0, math.huge
  for at = 1, #entries, 2 do
    local paid_at, steps = string.match(entries[at + 1], '^1 (%d+)([ %d]*)$')
    if paid_at and string.sub(entries[at], 1, 5) == 'owed:' and entries[at] ~= owed_field then
      local used, freed_at, ends = still_used(steps, 0)
      ends = math.max(ends, tonumber(paid_at))
      if ends <= now or ends > now + LONGEST_PAUSE then
        redis.call('HDEL', key, entries[at])
      else
        first_turn, latest_end = math.max(first_turn, tonumber(paid_at)), math.max(latest_end, ends)
        if used > 0 and not is_member[string.sub(entries[at], 6)] then
          abandoned, first_freed = abandoned + used, math.min(first_freed, freed_at)
        end
      end
    end
  end
  all_held = all_held + abandoned
  if abandoned > WHOLE - least_among(1) then
    first_turn = math.max(first_turn, first_freed)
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
local free = frozen_until > now and 0 or WHOLE - all_held
local share = math.min(fair, held + free)

-- A call that costs more than its member's share gets all that it needs, or nothing. The others make room for the one that
-- has waited longest. Only so much can be had, since each member keeps a little.
local MOST_ROOM = 0.89 * WHOLE
local claimant, since, claimed, claim_ends = string.match(stored[5] or '', '^1 (%w+) (%d+) (%d+) (%d+)$')
local gives_way = claimant and claimant ~= ARGV[1] and math.abs(claim_ends - now - LIFE / 2) < LIFE / 2 + 1
  and tonumber(since) <= now - needed_for
local room = gives_way and math.min(tonumber(claimed), MOST_ROOM) or 0
local is_served = needed == 0 or held + free - room >= math.min(needed, MOST_ROOM)
if needed > 0 then
  share = is_served and math.max(needed, math.min(share, held + free - room)) or 0
elseif gives_way then
  share = math.min(share, math.floor(fair * (MOST_ROOM - room) / WHOLE))
end
if not is_served and not gives_way then
  redis.call('HSET', key, 'claim:1', string.format('1 %s %.0f %.0f %.0f', ARGV[1], now - needed_for, needed, now + LIFE))
elseif claimant == ARGV[1] then
  redis.call('HDEL', key, 'claim:1')
end

share = math.min(math.max(share, least), WHOLE)
local occupied, _, occupied_until = still_used(quotas, now)
-- What it has used of a quota cannot go to another, even if its share has shrunk.
local holds = math.max(share, occupied)
if is_leaving then
  redis.call('HDEL', key, field)
  stale_at = is_small and 0 or stale_at
else
  write(field, wanted, holds, now + LIFE)
end
write('summary:1', stale_at, members, level, spare, math.max(all_held + holds - held, 0), frozen_until, skipped)

local wait = is_new and first_turn - now or 0
if is_new and not is_leaving then
  owed = math.max(owed, wait + turn)
end
if members >= SMALL and (is_new or is_summed_up) then
  write('turn:1', math.max(first_turn, now + owed))
end
if owed > 0 or occupied > 0 then
  local steps = string.gsub(quotas, ' (%d+) (%d+)', function(used, left) return string.format(' %s %.0f', used, now + left) end)
  redis.call('HSET', key, owed_field, string.format('1 %.0f%s', now + owed, steps))
  latest_end = math.max(latest_end, now + owed, occupied_until)
elseif is_leaving then
  redis.call('HDEL', key, owed_field)
end

local ends, count, has_changed = {}, 0, false
local function lengthen(callers, until_then)
  if until_then > (ends[callers] or now) and until_then <= now + LONGEST_PAUSE and (ends[callers] or count < MOST_PAUSES) then
    ends[callers], count, has_changed = until_then, count + (ends[callers] and 0 or 1), true
  end
end
for callers, until_then in string.gmatch(stored[4] or '', '(%w+)=(%d+)') do
  lengthen(callers, tonumber(until_then))
end
has_changed = false
-- Members that know only `pause` write it for either kind, and take it for a pause of all.
if pause and pause[1] ~= ends.none then
  lengthen('all', pause[1])
end
-- One that is no news only fills a gap, or it would grow by the time that each report takes.
for at = FIRST_PAUSE, #ARGV, 3 do
  if ARGV[at + 2] == '1' or not ends[ARGV[at]] then
    lengthen(ARGV[at], now + tonumber(ARGV[at + 1]))
  end
end
local pauses, texts = {}, {}
for callers, until_then in pairs(ends) do
  pauses[#pauses + 1], texts[#texts + 1] = {callers, until_then - now}, string.format('%s=%.0f', callers, until_then)
  latest_end = math.max(latest_end, until_then)
end
if has_changed then
  redis.call('HSET', key, 'pauses:1', table.concat(texts, ' '))
  if ends.all or ends.none then
    write('pause', math.max(ends.all or 0, ends.none or 0))
  end
end

redis.call('PEXPIRE', key, string.format('%.0f', math.max(latest_end - now, redis.call('PTTL', key))))
return {share, holds, wait, skipped + ((stored[2] and not pause) and 1 or 0), pauses}
