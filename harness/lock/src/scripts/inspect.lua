-- Says who holds locks.
--
-- KEYS: the locks. ARGV: the operation's name.
-- Reply, for each lock: {} if it is free, else {the owner}, which is '' for a key that is not the
--   lock of this library or of Redisson.

local UUID = string.rep('%x', 8) .. string.rep('%-%x%x%x%x', 4) .. string.rep('%x', 8)

local function owner_of(lock)
  local ttl_ms = redis.call('PTTL', lock)
  if ttl_ms == -2 then return nil end
  if redis.pcall('HLEN', lock) ~= 1 then return '' end
  local owner, holds = unpack(redis.call('HGETALL', lock))
  local is_ours = string.find(owner, '^lockstorm%p%x+:%d+$')
  local is_redissons = ttl_ms >= 0 and string.find(owner, '^' .. UUID .. ':%-?%d+$')
  return (is_ours or is_redissons) and string.find(holds, '^%d+$') and owner or ''
end

local replies = {}
for index, lock in ipairs(KEYS) do
  replies[index] = { owner_of(lock) }
end
return replies
