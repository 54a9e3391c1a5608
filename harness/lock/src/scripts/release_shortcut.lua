-- What release.lua does for a plain release of a held lock with no queue. It comes before the
-- other functions for the reason that acquire_shortcut.lua gives.

-- Clients that wait on Redisson's channel, less those of ours, which subscribe to a second one.
-- A quorum has no queue, so there anyone but the caller counts.
local function others_wait()
  local ours = channel('lockstorm:watching:') .. (mode == 'quorum' and inbox or '')
  local counts = redis.pcall('PUBSUB', mode == 'cluster' and 'SHARDNUMSUB' or 'NUMSUB',
    channel('redisson_lock__channel:'), ours)
  return not counts.err and counts[2] > counts[4]
end

local function release_uncontended(owner, token, flags)
  token = tonumber(token)
  if counter or flags ~= '' or token == 0 or token > now then return nil end
  local clean_from, queued, yielded_at, yielded_by, withdrawn, _ = 0, false, 0, false, false, nil
  local packed = call('GET', ledger)
  if packed then
    _, clean_from, _, _, queued, yielded_at, yielded_by, withdrawn = cmsgpack.unpack(packed)
  end
  if queued or withdrawn or redis.pcall('HDEL', lock, owner) ~= 1 then return nil end
  local listeners = redis.pcall(publish, channel('redisson_lock__channel:'), '0')
  local is_heard = listeners ~= 0 and type(listeners) == 'number'
  if is_heard and math.abs(now - yielded_at) > FOREIGN_TURN_PERIOD and others_wait() then
    yielded_at, yielded_by = now, true
  end
  if clean_from == 0 then clean_from = token end
  packed = cmsgpack.pack(token, clean_from, token, false, false, yielded_at, yielded_by, false)
  call('SET', ledger, packed, 'PX', LEDGER_LIFE_MS)
  return 1
end

if mode ~= 'quorum' and for_each_lock(release_uncontended) then return replies end

