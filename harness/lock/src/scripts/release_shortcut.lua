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
  return replies
end

-- Owners whose lock was set free here and turned out to have listeners. release.lua goes on from there.
local overheard = {}

for index = 1, locks do
  local key, at = (index - 1) * stride + 1, index * 3
  local ledger, owner = keys[key + 1], arguments[at + 1]
  if arguments[at + 3] == '' and arguments[at + 2] ~= '0'
    and call('EXISTS', ledger, keys[key + 2]) == 0 and redis.pcall('HDEL', keys[key], owner) == 1 then
    local channel = 'redisson_lock__channel:' .. string.sub(ledger, LEDGER_NAME_AT)
    if redis.pcall(publish, channel, '0') == 0 then
      answered = answered + 1
      replies[index], receipts[answered] = 1, string.sub(owner, CLAIM_AT)
    else
      overheard[owner] = true
    end
  end
end
if answered == locks then return save_receipts() end

