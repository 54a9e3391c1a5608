-- Says who holds locks.
--
-- KEYS: the locks. ARGV: the operation's name.
-- Reply, for each lock: {} if it is free, else {the owner}, which is '' for a key of another type.

local replies = {}
for index, lock in ipairs(KEYS) do
  local fields = redis.pcall('HKEYS', lock)
  replies[index] = { fields.err and '' or fields[1] }
end
return replies
