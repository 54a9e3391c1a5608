-- Opens acquire.lua, confirm.lua and release.lua. A shortcut may follow it, and then shared.lua.
--
-- KEYS, for each lock:
--   lock     Redisson's hash: the owner's field, with the lease as its expiry
--   ledger   the last token, which tokens were released cleanly, and which claims were withdrawn
--   queue    the waiting claims, scored by when their callers began to wait
--   waiters  for each waiting claim, when it was last heard from and what it asked for
--   counter  RFencedLock's counter, only when it is shared
-- ARGV: the operation's name; the mode (single, cluster or quorum); the caller's inbox channel;
--   then three for each lock: the owner and two more, which each script describes.
-- Reply: one element for each lock. A string is that lock's error.
-- Times are microseconds on the server's clock, unless a name ends in _ms.

local LEDGER_LIFE, LEDGER_LIFE_MS = 10000000, '10000'
local FOREIGN_TURN_PERIOD = 100000

local call = redis.call
local mode, inbox = ARGV[2], ARGV[3]
local publish = mode == 'cluster' and 'SPUBLISH' or 'PUBLISH'
local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]
local replies = {}

-- The keys of the lock at hand.
local lock, ledger, queue, waiters, counter

-- The channels of a lock end as its ledger's key does.
local function channel(prefix)
  return prefix .. string.sub(ledger, #'lockstorm:ledger:' + 1)
end

-- Answers the locks that have no reply yet, in order. If `operation` gives nil, so does this, and
-- that lock and the rest are left for the next call.
local function for_each_lock(operation)
  local keys, arguments = KEYS, ARGV
  local count = (#arguments - 3) / 3
  local stride = #keys / count
  for index = #replies + 1, count do
    local key, at = (index - 1) * stride, index * 3
    lock, ledger, queue, waiters = keys[key + 1], keys[key + 2], keys[key + 3], keys[key + 4]
    counter = stride == 5 and keys[key + 5]
    -- One lock's error must not undo or hide what was done for the others.
    local done, reply = pcall(operation, arguments[at + 1], arguments[at + 2], arguments[at + 3])
    if reply == nil then return nil end
    replies[index] = done and reply or (type(reply) == 'table' and reply.err or tostring(reply))
  end
  return replies
end

