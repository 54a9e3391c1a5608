-- Opens acquire.lua, confirm.lua and release.lua, which also get clock.lua and shared.lua.
--
-- KEYS: every lock's first key, then every lock's second, and so on:
--   lock      Redisson's hash: the owner's field, with the lease as its expiry
--   ledger    the claims that were withdrawn, and the last turn given to foreign clients
--   queue     the waiting claims, scored by when their callers began to wait
--   waiters   for each waiting claim, when it was last heard from and what it asked for
--   counter   RFencedLock's counter, only when it is shared
-- and then, for all of them:
--   receipts  only in a release: which of the caller's claims were released cleanly
--   floor     what the next token must exceed, in case the clock goes back
-- ARGV: the operation's name; the mode (single, cluster or quorum); the caller's inbox channel;
--   for each lock, the owner and one more argument; and last, each lock's terms, followed by a comma.
--   Each script describes those two. Terms share an argument because the shortcuts never read them.
-- Reply: one element for each lock, or one number for them all. A string is that lock's error.
-- Times are microseconds on the server's clock, unless a name ends in _ms.

local call, keys, arguments = redis.call, KEYS, ARGV
local mode, inbox = arguments[2], arguments[3]
local publish = mode == 'cluster' and 'SPUBLISH' or 'PUBLISH'
local locks = #arguments / 2 - 2
local has_counters = #keys - (arguments[1] == 'release' and 2 or 1) > 4 * locks
local replies, answered = {}, 0

-- The channels of a lock end as its ledger's key does.
local LEDGER_NAME_AT = #'lockstorm:ledger:' + 1

