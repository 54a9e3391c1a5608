-- Lengthens leases that their owners still hold. It never shortens one and never makes a key.
--
-- KEYS: the locks.
-- ARGV: the operation's name; then, for each lock, the owner and the ttl in ms (0: only look).
-- Reply, for each lock: 1 if the owner holds it, else 0. If all hold, just 1.

local replies, all_hold = {}, true
for index, lock in ipairs(KEYS) do
  local owner, ttl_ms = ARGV[index * 2], ARGV[index * 2 + 1]
  local held = on_hash(0, 'HEXISTS', lock, owner) == 1
  if held and ttl_ms ~= '0' and redis.call('PEXPIRE', lock, ttl_ms, 'GT') == 0 then
    -- WAIT vouches only for what this connection wrote, so write even when nothing changes.
    redis.call('PEXPIRE', lock, math.max(redis.call('PTTL', lock) + 1, tonumber(ttl_ms)))
  end
  replies[index], all_hold = held and 1 or 0, all_hold and held
end
return all_hold and 1 or replies
