-- What release.lua does for a plain release of a held lock that nobody waits for. It comes before
-- the other functions for the reason that acquire_shortcut.lua gives.

-- A release is resent until its lease is over, which by default takes 30 s.
local RECEIPTS_LIFE_MS = '32000'
-- A receipt is the end of an owner: a colon and the claim's number.
local CLAIM_AT = #'lockstorm-' + 33
local receipts_key, receipts = keys[#keys - 1], {}

local function save_receipts()
  local text = table.concat(receipts)
  if text ~= '' and call('APPEND', receipts_key, text) == #text then
    call('PEXPIRE', receipts_key, RECEIPTS_LIFE_MS)
  end
end

-- Owners whose lock was set free here and turned out to have listeners. release.lua goes on from there.
local overheard = {}

local try, sub = redis.pcall, string.sub
local has_no_queues = call('EXISTS', unpack(keys, 2 * locks + 1, 3 * locks)) == 0

for index = 1, locks do
  local owner = arguments[2 * index + 2]
  if arguments[2 * index + 3] == ''
    and (has_no_queues or locks > 1 and call('EXISTS', keys[2 * locks + index]) == 0)
    and try('HDEL', keys[index], owner) == 1 then
    if try(publish, 'redisson_lock__channel:' .. sub(keys[locks + index], LEDGER_NAME_AT), '0') == 0 then
      answered = answered + 1
      replies[index], receipts[answered] = 1, sub(owner, CLAIM_AT)
    else
      overheard[owner] = true
    end
  end
end
if answered == locks then
  save_receipts()
  return 1
end

