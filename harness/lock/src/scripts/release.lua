-- Ends claims: frees or hands off the locks that they hold, and takes them out of the queues.
--
-- KEYS and the first ARGV: see opening.lua.
-- ARGV, for each lock: the owner; the last token that it used, or 0; any of these letters:
--   w  an acquire of this claim may still be on its way, and must be turned down
--   r  an earlier release may have run: look for proof of it
--   f  forced by an operator, so not a clean release
-- Reply, for each lock: 1 if the owner held it to the end, else 0.

local WITHDRAWN_LIFE = 120000000

local function wake_first_waiter()
  local first = call('ZRANGE', queue, '0', '0')[1]
  local record = first and call('HGET', waiters, first)
  if record then tell('PUBLISH', select(5, cmsgpack.unpack(record)), 'wake ' .. lock) end
end

-- Clients outside the queue can only race for a free key, so now and then we stand back.
local function pass_on()
  local turn_due = mode == 'quorum' or math.abs(now - yielded_at) > FOREIGN_TURN_PERIOD
  if queued and not (turn_due and others_wait()) and hand_off() then return end
  if tell(publish, channel('redisson_lock__channel:'), '0') and turn_due and others_wait() then
    yielded_at, yielded_by = now, mode ~= 'quorum' or inbox
  end
  if queued then wake_first_waiter() end
end

local function release(owner, token, flags)
  token = tonumber(token)
  local held = on_hash(0, 'HDEL', lock, owner) == 1
  load_ledger()
  local withdraws = string.find(flags, 'w', 1, true)
  if withdraws then
    withdrawn = withdrawn or {}
    withdrawn[owner] = now + WITHDRAWN_LIFE
  end

  if not held then
    if queued then
      call('ZREM', queue, owner)
      call('HDEL', waiters, owner)
    end
    if withdraws then save_ledger() end
    local proven = clean_from > 0 and clean_from <= token and token <= clean_to
    return proven and string.find(flags, 'r', 1, true) and 1 or 0
  end

  local forced = string.find(flags, 'f', 1, true)
  if forced then call('DEL', lock) end
  open = forced ~= nil
  if token > 0 then
    -- Unused tokens go back, so that the counter does not run ahead of the clock.
    if not counter then last_token = token end
    if clean_from == 0 then clean_from = token end
    clean_to = token
  end
  -- Announcing the return of a minority's vote would make a quorum's waiters wake each other for ever.
  if mode ~= 'quorum' or token > 0 or forced then pass_on() end
  save_ledger()
  return 1
end

return for_each_lock(release)
