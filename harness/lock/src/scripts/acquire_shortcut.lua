-- What acquire.lua does for a free lock that nobody waits for. Lua makes a script's functions anew
-- at each call, which costs more than such a grant, so this comes before them.

local may_announce_all = redis.acl_check_cmd(publish, 'redisson_lock__channel:{}', '0')

if may_announce_all and not has_counters and floor < now then
  local are_all_free = call('EXISTS', unpack(keys, 1, 3 * locks)) == 0
  -- Two claims of one client may ask for the same lock.
  local granted = {}
  for index = 1, locks do
    local lock = keys[index]
    if not granted[lock] and (are_all_free
      or locks > 1 and call('EXISTS', lock, keys[locks + index], keys[2 * locks + index]) == 0) then
      call('HSET', lock, arguments[2 * index + 2], '1')
      call('PEXPIRE', lock, arguments[2 * index + 3])
      granted[lock], replies[index], answered = true, now, answered + 1
    end
  end
  if answered == locks then return now end
end

