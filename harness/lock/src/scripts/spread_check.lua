-- Finds out whether the server itself checks the slots of the keys that a script does not declare.
-- A spread call is safe only then. A proxy that poses as a cluster may run it on a shard that does not.
--
-- It has no keys or arguments, and runs without `allow-cross-slot-keys`.
-- Reply: 1 if it does, else 0.

-- One command must never name two slots: after refusing that, Valkey 9.1 refuses the keys of later scripts too.
for tag = 0, 1 do
  local reply = redis.pcall('EXISTS', 'lockstorm:probe:{' .. tag .. '}')
  local refusal = type(reply) == 'table' and reply.err or ''
  for _, words in ipairs({ 'non local key', 'same slot', 'cluster is down' }) do
    if string.find(refusal, words) then return 1 end
  end
end
return 0
