-- Tokens, the ledger, grants and hand-offs, for acquire.lua, confirm.lua and release.lua.

local SILENCE = 1000000
local FOREIGN_TURN, FOREIGN_TURN_PERIOD = 25000, 100000
local SKIPS_MAX = 256

-- The keys of the lock at hand.
local lock, ledger, queue, waiters, counter

local function channel(prefix)
  return prefix .. string.sub(ledger, LEDGER_NAME_AT)
end

-- Answers the locks that a shortcut left, in order.
local function for_each_lock(operation)
  local next_terms = string.gmatch(arguments[#arguments], '([^,]*),')
  for index = 1, locks do
    local terms = next_terms()
    if not replies[index] then
      lock, ledger, queue = keys[index], keys[locks + index], keys[2 * locks + index]
      waiters, counter = keys[3 * locks + index], has_counters and keys[4 * locks + index]
      -- One lock's error must not undo or hide what was done for the others.
      local done, reply = pcall(operation, arguments[2 * index + 2], arguments[2 * index + 3], terms)
      replies[index] = done and reply or (type(reply) == 'table' and reply.err or tostring(reply))
    end
  end
  return locks == 1 and type(replies[1]) == 'number' and replies[1] or replies
end

-- A grant at a reading of the clock may be passed on PASSES_MAX times, each with the next token.
-- A floor that has a plus sign is no such reading, and already allows for that.
local floor_saved, maybe_passed = now, floor < now and now + PASSES_MAX or 0

-- The floor must last until the clock has passed it.
local function raise_floor(token)
  if token <= floor_saved then return end
  token = math.max(token, maybe_passed)
  local life_ms = string.format('%d', (token - now) / 1000 + FLOOR_LIFE_MS)
  call('SET', keys[#keys], string.format('+%d', token), 'PX', life_ms)
  floor_saved = token
end

-- clock.lua has overwritten it, which is wrong if the clock is behind.
if floor >= now then
  if string.sub(floor_text, 1, 1) ~= '+' then floor = floor + PASSES_MAX end
  raise_floor(floor)
end

-- Gives the first of `count` tokens. Those that start at the clock need no setting aside: the clock
-- passes them before a lease can end, and a release says how many were used.
local function reserve(count)
  if counter then return call('INCRBY', counter, count) - count + 1 end
  if floor < now then return now end
  raise_floor(floor + count)
  return floor + 1
end

-- The ledger of the lock at hand. `withdrawn` maps a claim to when it may be forgotten.
local yielded_at, yielded_by, withdrawn

local function load_ledger()
  local packed = call('GET', ledger)
  yielded_at, yielded_by, withdrawn = 0, false, false
  if packed then yielded_at, yielded_by, withdrawn = cmsgpack.unpack(packed) end
end

local function save_ledger()
  local ends = now + FOREIGN_TURN_PERIOD
  if withdrawn then
    for owner, forget_at in pairs(withdrawn) do
      if forget_at < now then withdrawn[owner] = nil else ends = math.max(ends, forget_at) end
    end
    withdrawn = next(withdrawn) and withdrawn or false
  end
  local packed = cmsgpack.pack(yielded_at, yielded_by, withdrawn)
  call('SET', ledger, packed, 'PX', string.format('%d', (ends - now) / 1000))
end

local function grant(owner, ttl_ms, count)
  local token = reserve(count)
  call('HSET', lock, owner, '1')
  call('PEXPIRE', lock, ttl_ms)
  return token
end

local function leave_queue(owner)
  if call('ZREM', queue, owner) == 1 then call('HDEL', waiters, owner) end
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
    if not owner then return nil end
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

