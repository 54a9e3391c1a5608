-- Ends claims: frees or hands off the locks that they hold, and takes them out of the queues.
--
-- KEYS and ARGV: see opening.lua.
-- Each lock's terms are the last token that it used, or 0. Its argument has any of these letters:
--   n  nobody entered under this claim
--   w  an acquire of this claim may still be on its way, and must be turned down
--   r  an earlier release may have run: look for proof of it
--   p  it was passed on, so the floor has yet to learn of that token
--   f  forced by an operator, so not a clean release
-- Reply, for each lock: 1 if the owner held it to the end, else 0.

local WITHDRAWN_LIFE = 120000000

local function wake_first_waiter()
  local first = call('ZRANGE', queue, '0', '0')[1]
  local record = first and call('HGET', waiters, first)
  if record then tell('PUBLISH', select(5, cmsgpack.unpack(record)), 'wake ' .. lock) end
end

-- Clients that wait on Redisson's channel, less those of ours, which subscribe to a second one.
-- A quorum has no queue, so there anyone but the caller counts.
local function others_wait()
  local ours = channel('lockstorm:watching:') .. (mode == 'quorum' and inbox or '')
  local counts = redis.pcall('PUBSUB', mode == 'cluster' and 'SHARDNUMSUB' or 'NUMSUB',
    channel('redisson_lock__channel:'), ours)
  return not counts.err and counts[2] > counts[4]
end

-- Clients outside the queue can only race for a free key, so now and then we stand back.
local function pass_on(is_announced)
  local turn_due = mode == 'quorum' or math.abs(now - yielded_at) > FOREIGN_TURN_PERIOD
  local yields = turn_due and others_wait()
  if not yields and hand_off() then return end
  if not is_announced then tell(publish, channel('redisson_lock__channel:'), '0') end
  if yields then
    yielded_at, yielded_by = now, mode ~= 'quorum' or inbox
    save_ledger()
  end
  wake_first_waiter()
end

local earlier_receipts

local function has_receipt(owner)
  earlier_receipts = earlier_receipts or (call('GET', receipts_key) or '') .. ':'
  local receipt = string.sub(owner, CLAIM_AT) .. ':'
  return string.find(earlier_receipts, receipt, 1, true)
    or string.find(table.concat(receipts) .. ':', receipt, 1, true)
end

local function release(owner, flags, token)
  token = tonumber(token)
  local is_announced = overheard[owner]
  local held = is_announced or on_hash(0, 'HDEL', lock, owner) == 1
  if not counter and token > floor then
    floor = token
    raise_floor(token)
  end
  load_ledger()
  if string.find(flags, 'w', 1, true) then
    withdrawn = withdrawn or {}
    withdrawn[owner] = now + WITHDRAWN_LIFE
    save_ledger()
  end

  if not held then
    leave_queue(owner)
    return token > 0 and string.find(flags, 'r', 1, true) and has_receipt(owner) and 1 or 0
  end

  local forced = string.find(flags, 'f', 1, true)
  if forced then call('DEL', lock) end
  if token > 0 then receipts[#receipts + 1] = string.sub(owner, CLAIM_AT) end
  -- Announcing the return of a minority's vote would make a quorum's waiters wake each other for ever.
  if mode ~= 'quorum' or token > 0 or forced then pass_on(is_announced) end
  return 1
end

local reply = for_each_lock(release)
save_receipts()
return reply
