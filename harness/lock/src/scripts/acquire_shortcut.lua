-- What acquire.lua does for a free lock that nobody waits for. Lua makes a script's functions anew
-- at each call, which costs more than such a grant, so this comes before them.

local may_announce_all = redis.acl_check_cmd(publish, 'redisson_lock__channel:{}', '0')

if may_announce_all and stride == 4 and floor < now then
  for index = 1, locks do
    local key, at = index * 4 - 3, index * 3
    local lock = keys[key]
    if call('EXISTS', lock, keys[key + 1], keys[key + 2]) == 0 then
      call('HSET', lock, arguments[at + 1], '1')
      call('PEXPIRE', lock, arguments[at + 2])
      replies[index], answered = now, answered + 1
    end
  end
  if answered == locks then return replies end
end

