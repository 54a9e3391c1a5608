-- Asks for locks. Asking again is harmless, and is how a waiter shows that it is alive.
--
-- KEYS and ARGV: see opening.lua.
-- Each lock's argument is the ttl in ms. Its terms are "count joins waited stamp": the number of
--   tokens wanted, 1 to join the queue if busy, how long the caller has waited, and the time on the
--   caller's clock, which a later hand-off quotes.
-- Reply, for each lock: the first token, or, if busy,
--   {ms until it may come free (-1: unknown), 1 if that will be announced on Redisson's channel}.

local QUEUE_LIFE_MS = '3000'

local function join(owner, ttl_ms, count, terms)
  local waited, stamp = string.match(terms, '^%d+ 1 (%d+) (%d+)')
  if not waited then return end
  -- Scoring by the start of the wait keeps a caller's place across hand-offs, outages and failovers.
  call('ZADD', queue, string.format('%d', now - waited), owner)
  call('HSET', waiters, owner, cmsgpack.pack(now, tonumber(stamp), ttl_ms, count, inbox))
  call('PEXPIRE', queue, QUEUE_LIFE_MS)
  call('PEXPIRE', waiters, QUEUE_LIFE_MS)
end

local function end_foreign_turn()
  if not yielded_by then return end
  yielded_by = false
  save_ledger()
end

local function acquire(owner, ttl_ms, terms)
  if not may_announce_all
    and not redis.acl_check_cmd(publish, channel('redisson_lock__channel:'), '0') then
    return 'NOPERM this user may not publish to ' .. channel('redisson_lock__channel:')
  end
  local count = tonumber(string.match(terms, '^%d+'))
  load_ledger()
  if withdrawn and withdrawn[owner] then return { -1, 0 } end

  local left_ms = call('PTTL', lock)
  if left_ms ~= -2 then
    -- A key of another type is somebody's lock too.
    local holder = on_hash({ '' }, 'HKEYS', lock)[1]
    if holder == owner then
      call('PEXPIRE', lock, math.max(left_ms + 1, tonumber(ttl_ms)))
      return reserve(count)
    end
    local foreign = string.sub(holder, 1, #'lockstorm-') ~= 'lockstorm-'
    join(owner, ttl_ms, count, terms)
    if foreign then end_foreign_turn() end
    return { left_ms, foreign and 1 or 0 }
  end

  local turn_left = yielded_at + FOREIGN_TURN - now
  if (yielded_by == true or yielded_by == inbox) and turn_left > 0 and turn_left <= FOREIGN_TURN then
    join(owner, ttl_ms, count, terms)
    return { math.ceil(turn_left / 1000), 1 }
  end

  if call('EXISTS', queue) == 1 then
    join(owner, ttl_ms, count, terms)
    if (hand_off(owner) or owner) ~= owner then return { call('PTTL', lock), 0 } end
    leave_queue(owner)
  end
  end_foreign_turn()
  return grant(owner, ttl_ms, count)
end

return for_each_lock(acquire)
