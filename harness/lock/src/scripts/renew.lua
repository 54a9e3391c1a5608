-- Lengthens leases that their owners still hold. It never shortens one and never makes a key.
--
-- KEYS: the locks.
-- ARGV: the operation's name; then, for each lock, the owner and the ttl in ms (0: only look).
-- Reply, for each lock: 1 if the owner holds it, else 0. A string is that lock's error.

local replies = {}
for index = 1, (#ARGV - 1) / 2 do
  local lock, owner, ttl_ms = KEYS[index], ARGV[index * 2], ARGV[index * 2 + 1]
  local held = redis.pcall('HEXISTS', lock, owner)
  if type(held) == 'table' then held = string.find(held.err, 'WRONGTYPE', 1, true) and 0 or held.err end
  if held == 1 and ttl_ms ~= '0' and redis.call('PEXPIRE', lock, ttl_ms, 'GT') == 0 then
    -- WAIT vouches only for what this connection wrote, so write even when nothing changes.
    redis.call('PEXPIRE', lock, math.max(redis.call('PTTL', lock) + 1, tonumber(ttl_ms)))
  end
  replies[index] = held
end
return replies
