-- No keys, no arguments. Reply: the server's version as a number, or nil before Redis 7.0.
return redis.REDIS_VERSION_NUM
