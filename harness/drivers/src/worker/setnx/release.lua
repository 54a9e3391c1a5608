-- Deletes the lock only if it is still the caller's.
-- KEYS: the lock. ARGV: the caller's value. Replies 1 if it was, else 0.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then
  return 0
end
return redis.call('DEL', KEYS[1])
