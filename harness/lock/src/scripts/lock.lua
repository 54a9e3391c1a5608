-- Grants and releases locks, and keeps their queues.
--
-- The client puts its settings before this text: MODE (single, cluster or quorum), SHARES_COUNTER,
-- RECEIPT_LIFE_MS and IS_SPREAD.
--
-- KEYS: every lock's first key, then every lock's second:
--   lock      Redisson's hash: the owner's field, with the lease as its expiry
--   claims    a hash: each waiting claim's terms, and the fields `ledger` and `idle`
-- and then, for all of them:
--   floor     what the next token must exceed, in case the clock goes back
--   receipts  only in a release: which of the caller's claims were released cleanly
-- Two more are named here after the lock, when they are needed, and may also end the list:
--   order     the waiting claims, scored by when their callers began to wait
--   counter   RFencedLock's counter, only when it is shared
-- While its slot is being moved, a release has the lock as its only key, and hands nothing off.
--
-- ARGV: the operation; the caller's inbox channel; and for each lock, the owner and the two arguments
--   that its operation describes below.
-- Reply: one element for each lock. A string is that lock's error.
--
-- A spread call serves locks of many slots, which a cluster allows only for keys that are not in KEYS.
-- So its list of keys ends ARGV, with a floor for each lock. It does nothing for a lock whose slot is
-- elsewhere or on the move, and replies nil for it.
--
-- Times are microseconds on the server's clock, unless a name ends in _ms.

local call, try, arguments = redis.call, redis.pcall, ARGV
local find, sub = string.find, string.sub
local operation, count = arguments[1], (#arguments - 2) / 3
-- The list of keys starts after `base`.
local keys, base = KEYS, 0
if IS_SPREAD then
  count = math.floor(count / 2)
  keys, base = arguments, 2 + 3 * count
end
if count < 1 then return end

local FLOOR_LIFE_MS = '86400000'

-- The keys of the lock at hand.
local lock, claims, floor_key
-- The clock; the token at which this call's grants under that floor start; and the last that they may use.
local time, time_text, first_token, floor

local function now()
  if not time then
    local clock = call('TIME')
    time = clock[1] * 1000000 + clock[2]
  end
  return time
end

local function load_floor()
  time_text = time_text or string.format('+%d', now())
  -- The clock is nearly always the new floor, so one command reads the old one and writes that.
  local text = call('SET', floor_key, time_text, 'PX', FLOOR_LIFE_MS, 'GET') or '+0'
  -- A floor without a plus sign is a reading of the clock, and 255 tokens may have followed it.
  floor = (tonumber(text) or 0) + (string.byte(text) == 43 and 0 or 255)
  first_token = floor < time and time or floor + 1
end

local function grant(owner, ttl_ms, tokens)
  local token
  if SHARES_COUNTER then
    local tagged = find(lock, '{', 1, true) and lock or '{' .. lock .. '}'
    token = call('INCRBY', 'redisson_lock_token:' .. tagged, tokens) - tokens + 1
  else
    if not floor then load_floor() end
    token = first_token
    if token + tokens - 1 > floor then floor = token + tokens - 1 end
  end
  call('HSET', lock, owner, '1')
  call('PEXPIRE', lock, ttl_ms)
  return token
end

-- Everything that only a contended lock needs. Lua makes a script's functions anew at each call,
-- which costs more than a grant does, so these are made only when they are first used.
local queue
local function contended()
  if queue then return queue.open() end
  local OFFER_MS = 1000
  local FOREIGN_TURN, FOREIGN_TURN_PERIOD = 25000, 100000
  local SKIPS_MAX = 256
  local inbox, format, order = arguments[2], string.format, nil

  -- A refused PUBLISH must not stop the script halfway, so it counts as heard by nobody.
  local function tell(command, channel, message)
    local listeners = try(command, channel, message)
    return type(listeners) == 'number' and listeners > 0
  end

  ---- The ledger: when the last foreign turn began, who stands back for it (true: everyone), and the
  ---- claims that were withdrawn, each with the time at which it may be forgotten.

  local turn_began, turn_binds, withdrawn

  local function load_ledger()
    local packed = call('HGET', claims, 'ledger')
    turn_began, turn_binds, withdrawn = 0, false, false
    if packed then turn_began, turn_binds, withdrawn = cmsgpack.unpack(packed) end
  end

  local function save_ledger(life_ms)
    for owner, forget_at in pairs(withdrawn or {}) do
      if forget_at < now() then withdrawn[owner] = nil end
    end
    call('HSET', claims, 'ledger', cmsgpack.pack(turn_began, turn_binds, withdrawn))
    if call('PTTL', claims) < life_ms then call('PEXPIRE', claims, 2 * life_ms) end
  end

  ---- The queue.

  local function join(owner, ttl_ms, terms)
    local tokens, waited, stamp, ready_for, silent_after, is_idle =
      string.match(terms, '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d)')
    if not waited then return end
    -- Scoring by the start of the wait keeps a caller's place across hand-offs, outages and failovers.
    -- An idle waiter asks for the place that it has, and a request's delay can only make that look later.
    call('ZADD', order, is_idle == '1' and 'LT' or 'CH', format('%d', now() - waited), owner)
    local packed = cmsgpack.pack(inbox, time, ready_for + 0, silent_after + 0, stamp + 0, ttl_ms + 0, tokens + 0)
    local added = is_idle == '1' and call('HSET', claims, owner, packed, 'idle', '1')
      or call('HSET', claims, owner, packed)
    -- `claims` lasts at least as long as `order`. Doubling their life spares most later calls a write.
    local life_ms, left_ms = math.ceil(silent_after / 1000), call('PTTL', order)
    if left_ms < life_ms then
      left_ms = 2 * life_ms
      local text = format('%d', left_ms)
      call('PEXPIRE', order, text)
      call('PEXPIRE', claims, text, 'GT')
    end
    if added > 0 then call('PEXPIRE', claims, format('%d', left_ms), 'NX') end
  end

  local function leave(owner)
    if call('ZREM', order, owner) == 1 then call('HDEL', claims, owner) end
  end

  -- Has waiters ask again: all of them if any has begun to ask seldom, and otherwise the first, if
  -- `is_needed` says so of its terms.
  local function wake(is_needed)
    local wakes_all = call('HDEL', claims, 'idle') == 1
    for _, owner in ipairs(call('ZRANGE', order, '0', wakes_all and '-1' or '0')) do
      local terms = call('HGET', claims, owner)
      if terms then
        local its_inbox, heard_at, ready_for = cmsgpack.unpack(terms)
        if wakes_all or is_needed or ready_for > 0 and now() - heard_at > ready_for / 2 then
          tell('PUBLISH', its_inbox, 'wake ' .. lock)
        end
      end
    end
  end

  -- A waiter that was heard from a moment ago is granted the lock. Any other may be frozen, so it gets
  -- an offer: a short lease on which nobody enters, and which its next acquire turns into a grant.
  local function serve(owner, its_inbox, heard_at, ready_for, silent_after, stamp, ttl_ms, tokens)
    local silence = now() - heard_at
    -- PUBLISH's own count comes too late for a grant, which cannot be taken back once it is announced.
    if silence >= 0 and silence < ready_for and (try('PUBSUB', 'NUMSUB', its_inbox)[2] or 0) > 0 then
      local token = grant(owner, ttl_ms, tokens)
      local message = format('grant %s %d %d %d %d ', owner, stamp + silence, token, ttl_ms, tokens)
      tell('PUBLISH', its_inbox, message .. lock)
      return true
    end
    if not tell('PUBLISH', its_inbox, 'wake ' .. lock) or silence > silent_after then return false end
    call('HSET', lock, owner, '1')
    call('PEXPIRE', lock, math.min(ttl_ms, OFFER_MS))
    return true
  end

  -- Serves the first live waiter before `asker`, and says whether there was one. The next is woken,
  -- so that it will just have been heard from if this hold is short.
  local function hand_off(asker)
    for _ = 1, SKIPS_MAX do
      local owner = call('ZPOPMIN', order)[1]
      if not owner then return false end
      local terms = call('HGET', claims, owner)
      call('HDEL', claims, owner)
      if owner == asker then return false end
      if terms and serve(owner, cmsgpack.unpack(terms)) then
        wake()
        return true
      end
    end
    return false
  end

  queue = { leave = leave }

  -- Turns to the lock at hand.
  function queue.open()
    order = 'lockstorm:order' .. sub(claims, #'lockstorm:claims' + 1)
    return queue
  end

  -- Queues `owner` and says how the lock is busy, unless it is that claim's turn.
  function queue.wait(owner, ttl_ms, terms)
    load_ledger()
    if withdrawn and withdrawn[owner] then return { -1, 0 } end
    -- A key of another type is somebody's lock too.
    local holder = try('HRANDFIELD', lock)
    if type(holder) == 'table' then holder = find(holder.err, 'WRONGTYPE', 1, true) and '' or error(holder) end
    local is_foreign = holder and not find(holder, '^lockstorm%.')
    local turn_left = (turn_binds == true or turn_binds == inbox) and turn_began + FOREIGN_TURN - now()
    local stands_back = turn_left and not holder and turn_left > 0 and turn_left <= FOREIGN_TURN
    if turn_binds and not stands_back then
      turn_binds = false
      save_ledger(FOREIGN_TURN_PERIOD / 1000)
    end
    if holder == owner then return nil end
    if holder or stands_back or call('EXISTS', order) == 1 then join(owner, ttl_ms, terms) end
    if stands_back then return { math.ceil(turn_left / 1000), 1 } end
    if holder or hand_off(owner) then return { call('PTTL', lock), is_foreign and 1 or 0 } end
    leave(owner)
    wake()
  end

  function queue.withdraw(owner, life_ms)
    load_ledger()
    withdrawn = withdrawn or {}
    withdrawn[owner] = now() + life_ms * 1000
    save_ledger(life_ms)
  end

  -- Hands a free lock off, or else announces it. Clients of other libraries can only race for a free
  -- key, so while any of them waits, ours stand back now and then.
  function queue.pass_on(publish, channel, is_announced)
    load_ledger()
    local yields = MODE == 'quorum' or math.abs(now() - turn_began) > FOREIGN_TURN_PERIOD
    if yields then
      -- Our own listeners also subscribe to a second channel. A quorum has no queue, so there anyone
      -- but the caller counts as foreign.
      local ours = 'lockstorm:listening:' .. string.match(channel, ':(.*)') .. (MODE == 'quorum' and inbox or '')
      local counts = try('PUBSUB', MODE == 'cluster' and 'SHARDNUMSUB' or 'NUMSUB', channel, ours)
      yields = not counts.err and counts[2] > counts[4]
    end
    if not yields and hand_off() then return end
    if not is_announced then tell(publish, channel, '0') end
    if yields then
      turn_began, turn_binds = now(), MODE ~= 'quorum' or inbox
      save_ledger(FOREIGN_TURN_PERIOD / 1000)
    end
    wake(true)
  end

  return queue.open()
end

-- The operation, for one lock. `is_quiet` says that no key exists which would need a closer look.
local run, receipts, receipts_key

if operation == 'acquire' then
  -- Asking again is harmless, and is how a waiter shows that it is alive and takes up an offer.
  -- `terms` is the number of tokens wanted. For a claim that joins the queue, it goes on with: how long
  --   the caller has waited; the time on the caller's clock, which a hand-off quotes; for how long it
  --   takes a grant unasked; the silence after which it is skipped; and 1 if it now asks seldom, for the
  --   same caller as before.
  -- Reply: the first token or, if busy,
  --   {ms until it may come free (-1: unknown), 1 if that will be announced on Redisson's channel}.
  function run(is_quiet, owner, ttl_ms, terms)
    return not is_quiet and contended().wait(owner, ttl_ms, terms)
      or grant(owner, ttl_ms, sub(terms, 1, 2) == '1 ' and 1 or string.match(terms, '^%d+') + 0)
  end
elseif operation == 'release' then
  receipts, receipts_key = {}, keys[IS_SPREAD and #keys or 2 * count + 2]
  -- Ends a claim, whether it holds the lock or waits for it.
  -- `use` is `entered` if a caller entered under the claim; `resent` if one did, and an earlier release
  --   may have run; `unused` if none did; and `forced` if the claim is another client's.
  -- `withdraw_ms` is for how long an acquire of this claim may still arrive and must be turned down.
  -- Reply: 1 if the owner held the lock to the end, else 0.
  function run(is_quiet, owner, use, withdraw_ms)
    if withdraw_ms ~= '0' then contended().withdraw(owner, withdraw_ms + 0) end
    local receipt = sub(owner, (find(owner, ':', 1, true)))
    local deleted = try('HDEL', lock, owner)
    if deleted ~= 1 then
      if deleted ~= 0 and not find(deleted.err, 'WRONGTYPE', 1, true) then error(deleted) end
      if not claims then return 0 end
      if not is_quiet then contended().leave(owner) end
      if use ~= 'resent' then return 0 end
      -- WAIT vouches only for what came before this connection's last write.
      if not floor then load_floor() end
      local page = call('GET', receipts_key) or ''
      return find(page .. table.concat(receipts) .. ':', receipt .. ':', 1, true) and 1 or 0
    end
    if use == 'entered' or use == 'resent' then receipts[#receipts + 1] = receipt end
    -- Announcing the return of a minority's vote would make a quorum's waiters wake each other for ever.
    if MODE == 'quorum' and use == 'unused' then return 1 end

    local publish = MODE == 'cluster' and 'SPUBLISH' or 'PUBLISH'
    local channel = find(lock, '{', 1, true) and 'redisson_lock__channel:' .. lock
      or 'redisson_lock__channel:{' .. lock .. '}'
    local listeners = is_quiet and try(publish, channel, '0')
    local is_wanted = not is_quiet or listeners ~= 0 and type(listeners) == 'number'
    if is_wanted and claims then contended().pass_on(publish, channel, is_quiet) end
    return 1
  end
else
  -- Tells a node of a quorum the last token of a grant, so that the next majority chooses higher ones.
  -- Reply: 1 if the owner holds the lock, which then lasts at least `ttl_ms`, else 0.
  function run(_, owner, ttl_ms, last_token)
    local held = try('HEXISTS', lock, owner)
    if held ~= 1 then return (held == 0 or find(held.err, 'WRONGTYPE', 1, true)) and 0 or held.err end
    call('PEXPIRE', lock, ttl_ms, 'GT')
    if not floor then load_floor() end
    floor = math.max(floor, last_token + 0)
    return 1
  end
end

-- Only an idle waiter's terms end like this. It has a place in the queue, so its lock is not quiet.
local IDLE = ' 1'
local are_all_quiet, is_page_away
if IS_SPREAD then
  is_page_away = receipts and type(try('EXISTS', receipts_key)) == 'table'
elseif sub(arguments[5], -2) ~= IDLE then
  -- One command answers for all the locks.
  are_all_quiet = #keys == 1 or call('EXISTS', unpack(keys, receipts and count + 1 or 1, 2 * count)) == 0
end
-- Two claims of one client may be for the same lock.
local replies, seen = {}, are_all_quiet and count > 1 and {}

for index = 1, count do
  local at = base + index
  lock, claims, floor_key = keys[at], keys[at + count], keys[2 * count + (IS_SPREAD and at or 1)]
  local found = are_all_quiet and not (seen and seen[lock]) and 0
  if not found and (IS_SPREAD or count > 1 and sub(arguments[3 * index + 2], -2) ~= IDLE) then
    found = receipts and try('EXISTS', claims) or try('EXISTS', lock, claims)
  end
  if seen then seen[lock] = true end

  -- A node refuses a key that it lacks, unless the slot is its own and at rest.
  if IS_SPREAD and (is_page_away or found ~= 0 and try('EXISTS', 'lockstorm:probe' .. claims) ~= 0) then
    replies[index] = false
  else
    -- One lock's error must not undo or hide what was done for the others.
    local is_done, reply =
      pcall(run, found == 0, arguments[3 * index], arguments[3 * index + 1], arguments[3 * index + 2])
    replies[index] = is_done and reply or type(reply) == 'table' and reply.err or tostring(reply)
  end

  if floor and (index == count or IS_SPREAD and keys[2 * count + at + 1] ~= floor_key) then
    if floor > time then
      -- The floor must last until the clock has passed it.
      local life_ms = string.format('%d', (floor - time) / 1000 + FLOOR_LIFE_MS)
      call('SET', floor_key, string.format('+%d', floor), 'PX', life_ms)
    end
    floor = nil
  end
end

if receipts_key and receipts[1] then
  local text = receipts[2] and table.concat(receipts) or receipts[1]
  if call('APPEND', receipts_key, text) == #text then call('PEXPIRE', receipts_key, RECEIPT_LIFE_MS) end
end
return replies
