-- What acquire.lua does for one token of a free lock that nobody waits for. Lua makes a script's
-- functions anew at each call, which costs more than such a grant, so this comes before them.

local may_announce_all = redis.acl_check_cmd(publish, 'redisson_lock__channel:{}', '0')

local function acquire_uncontended(owner, ttl_ms, terms)
  if counter or string.sub(terms, 1, 2) ~= '1 ' or call('PTTL', lock) ~= -2 then return nil end
  local packed = call('GET', ledger)
  if packed then
    local last_token, clean_from, clean_to, open, queued, yielded_at, yielded_by, withdrawn =
      cmsgpack.unpack(packed)
    if queued or yielded_by or withdrawn or last_token >= now then return nil end
    packed = cmsgpack.pack(now, open and 0 or clean_from, clean_to, true, false, yielded_at, false, false)
  end
  call('HSET', lock, owner, '1')
  call('PEXPIRE', lock, ttl_ms)
  if packed then call('SET', ledger, packed, 'PX', LEDGER_LIFE_MS) end
  return now
end

if may_announce_all and for_each_lock(acquire_uncontended) then return replies end

