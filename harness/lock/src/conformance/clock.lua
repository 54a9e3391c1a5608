-- Goes before a script, and gives it the clock that the key `clock` holds, in microseconds.
-- That clock is decades ahead, so Redis expires nothing itself: the test deletes what is due.

local redis = (function(real)
  local now = tonumber(real.call('GET', 'clock'))
  local now_ms = math.floor(now / 1000)

  local function on_our_clock(run)
    return function(command, ...)
      local arguments = { ... }
      if command == 'TIME' then
        return { string.format('%d', now / 1000000), string.format('%d', now % 1000000) }
      elseif command == 'PTTL' then
        local expires_ms = run('PEXPIRETIME', ...)
        return expires_ms < 0 and expires_ms or expires_ms - now_ms
      elseif command == 'PEXPIRE' then
        command, arguments[2] = 'PEXPIREAT', string.format('%d', now_ms + arguments[2])
      elseif command == 'SET' and arguments[3] == 'PX' then
        arguments[3], arguments[4] = 'PXAT', string.format('%d', now_ms + arguments[4])
      end
      return run(command, unpack(arguments))
    end
  end

  return { call = on_our_clock(real.call), pcall = on_our_clock(real.pcall) }
end)(redis)
