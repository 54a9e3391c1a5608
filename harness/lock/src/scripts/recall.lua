-- Looks for the receipt that a spread release may have left in another slot than its lock's.
--
-- KEYS: the page of receipts. ARGV: the operation's name; the claim's number.
-- Reply: {1} if the claim was released cleanly, else {0}.

local page = redis.call('GET', KEYS[1]) or ''
return { string.find(page .. ':', ':' .. ARGV[2] .. ':', 1, true) and 1 or 0 }
