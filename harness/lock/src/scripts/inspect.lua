-- Says who holds locks.
--
-- KEYS: the locks. ARGV: the operation's name.
-- Reply, for each lock: {} if it is free, else {the owner}, which is '' for a key of another type.

local replies = {}
for index, lock in ipairs(KEYS) do
  replies[index] = { on_hash({ '' }, 'HKEYS', lock)[1] }
end
return replies
