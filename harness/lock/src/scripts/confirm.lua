-- The second step of a grant: a write that replicas can acknowledge, and that tells each node of
-- a quorum the token which was chosen, so that the next majority chooses a higher one.
--
-- KEYS and ARGV: see opening.lua.
-- Each lock's argument is the ttl in ms, and its terms are the last token that it may use.
-- Reply, for each lock: 1 if the owner holds it, else 0.

local function confirm(owner, ttl_ms, token)
  if on_hash(0, 'HEXISTS', lock, owner) ~= 1 then return 0 end
  call('PEXPIRE', lock, math.max(call('PTTL', lock) + 1, tonumber(ttl_ms)))
  if mode == 'quorum' then raise_floor(tonumber(token)) end
  return 1
end

return for_each_lock(confirm)
