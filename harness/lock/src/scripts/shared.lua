-- The ledger, grants and hand-offs, for acquire.lua, confirm.lua and release.lua.

local SILENCE = 1000000
local FOREIGN_TURN = 25000
local SKIPS_MAX = 256

-- The ledger of the lock at hand.
-- Every token from clean_from to clean_to was released by its owner; `open` says that
-- a later grant has not been. `withdrawn` maps a claim to when it may be forgotten.
local last_token, clean_from, clean_to, open, queued, yielded_at, yielded_by, withdrawn

local function load_ledger()
  local packed = call('GET', ledger)
  if packed then
    last_token, clean_from, clean_to, open, queued, yielded_at, yielded_by, withdrawn =
      cmsgpack.unpack(packed)
  else
    last_token, clean_from, clean_to, open, queued, yielded_at, yielded_by, withdrawn =
      0, 0, 0, false, false, 0, false, false
  end
  return packed
end

local function save_ledger()
  -- The ledger must last until the clock has passed its token, even if the clock went back.
  local ends = math.max(now, last_token) + LEDGER_LIFE
  if withdrawn then
    for owner, forget_at in pairs(withdrawn) do
      if forget_at < now then withdrawn[owner] = nil else ends = math.max(ends, forget_at) end
    end
    withdrawn = next(withdrawn) and withdrawn or false
  end
  local packed =
    cmsgpack.pack(last_token, clean_from, clean_to, open, queued, yielded_at, yielded_by, withdrawn)
  call('SET', ledger, packed, 'PX', string.format('%d', (ends - now) / 1000))
end

-- Sets aside `count` tokens and returns the first.
local function reserve(count)
  if counter then return call('INCRBY', counter, count) - count + 1 end
  local token = math.max(now, last_token + 1)
  last_token = token + count - 1
  return token
end

local function grant(owner, ttl_ms, count)
  local token = reserve(count)
  call('HSET', lock, owner, '1')
  call('PEXPIRE', lock, ttl_ms)
  if open then clean_from = 0 end
  open = true
  return token
end

-- A refused PUBLISH must not stop a script halfway, so it counts as heard by nobody.
local function tell(command, target, message)
  local listeners = redis.pcall(command, target, message)
  return type(listeners) == 'number' and listeners > 0
end

-- Gives the free lock to the first live waiter and returns it, or nil if there is none.
-- If that is `asker`, the granting is left to the caller, whose reply will carry the news.
local function hand_off(asker)
  for _ = 1, SKIPS_MAX do
    local owner = call('ZPOPMIN', queue)[1]
    if not owner then
      queued = false
      return nil
    end
    local record = call('HGET', waiters, owner)
    call('HDEL', waiters, owner)
    if owner == asker then return owner end
    if record then
      local heard_at, stamp, ttl_ms, count, its_inbox = cmsgpack.unpack(record)
      -- PUBLISH's own count will not do: a message that nobody hears here may still reach the waiter
      -- through another node, so a grant that has been announced can never be taken back.
      if now - heard_at <= SILENCE and redis.pcall('PUBSUB', 'NUMSUB', its_inbox)[2] ~= 0 then
        local token = grant(owner, ttl_ms, count)
        local granted_at = stamp + math.max(0, now - heard_at)
        local news = string.format('grant %s %d %d %s %d ', owner, granted_at, token, ttl_ms, count)
        tell('PUBLISH', its_inbox, news .. lock)
        return owner
      end
    end
  end
end

