-- Prints a mix of commands on strings, hashes, lists, sets and sorted sets. The checksum is the
-- server's own digest, which needs --enable-debug-command local.
-- usage: lua5.4 redis_commands.lua SCALE | redis-cli -s SOCKET --pipe
--        redis-cli -s SOCKET debug digest
local scale = assert(math.tointeger(tonumber(arg[1])), "usage: redis_commands.lua SCALE")

local seed = 1
local function random(bound)
  seed = (seed * 48271) % 2147483647
  return seed % bound
end

local function send(...)
  io.write("*", select("#", ...), "\r\n")
  for _, word in ipairs({...}) do
    word = tostring(word)
    io.write("$", #word, "\r\n", word, "\r\n")
  end
end

local function key(prefix, per_scale) return prefix .. ":" .. random(per_scale * scale) end
local function value(bits) return random(1000) .. ("v"):rep(random(8 << random(bits))) end

local COMMANDS = {
  function() send("SET", key("page", 500), value(9)) end,
  function() send("MSET", key("page", 500), value(6), key("page", 500), value(6)) end,
  function() send("APPEND", key("page", 500), value(5)) end,
  function() send("DEL", key("page", 500), key("user", 200)) end,
  function() send("HSET", key("user", 200), "f" .. random(20), value(5), "seen", random(9999)) end,
  function() send("RPUSH", key("queue", 5), value(5), value(5)) end,
  function() send("LPOP", key("queue", 5)) end,
  function() send("SADD", key("tags", 20), "t" .. random(999), "t" .. random(999)) end,
  function() send("ZADD", key("board", 1), random(100000), key("player", 100)) end,
}

for _ = 1, 3000 * scale do COMMANDS[random(#COMMANDS) + 1]() end
