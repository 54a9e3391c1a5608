-- Reads the server's clock, and leaves the reading as the floor for later tokens.

local FLOOR_LIFE_MS = '86400000'

local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]
local floor_text = call('SET', keys[#keys], string.format('%d', now), 'PX', FLOOR_LIFE_MS, 'GET')
local floor = tonumber(floor_text) or 0

