-- Tries each command that the other scripts need, and leaves nothing behind.
--
-- KEYS: a scratch key; the floor, which is only named here, as in every grant.
-- ARGV: the command that publishes on Redisson's channels, and one such channel.
-- Reply: {} if all are allowed, else {the first command that failed, its error}.

local key = KEYS[1]
local commands = {
  { 'TIME' }, { 'DEL', key }, { 'EXISTS', key }, { 'PTTL', key }, { 'PEXPIRE', key, '1000' },
  { 'HLEN', key }, { 'HGETALL', key }, { 'HRANDFIELD', key }, { 'HEXISTS', key, '' },
  { 'HGET', key, '' }, { 'HDEL', key, '' }, { 'HSET', key, '', '' }, { 'HDEL', key, '' },
  { 'ZRANGE', key, '0', '0' }, { 'ZPOPMIN', key }, { 'ZREM', key, '' }, { 'ZADD', key, '0', '' },
  { 'SET', key, '0', 'PX', '1000' }, { 'GET', key }, { 'INCRBY', key, '1' }, { 'APPEND', key, '' },
  { 'DEL', key }, { 'PUBLISH', key, '' }, { ARGV[1], ARGV[2], '0' },
}
for _, command in ipairs(commands) do
  local reply = redis.pcall(unpack(command))
  if type(reply) == 'table' and reply.err then
    redis.pcall('DEL', key)
    return { command[1], reply.err }
  end
end
return {}
