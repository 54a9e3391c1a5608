-- Runs a hash command on a lock. Gives `other_type` if the key is not a hash, as SET NX locks are not.
local function on_hash(other_type, ...)
  local reply = redis.pcall(...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if string.find(reply.err, 'WRONGTYPE', 1, true) then return other_type end
  error(reply)
end

