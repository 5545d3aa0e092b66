-- Generates expressions, then tokenizes, parses and compiles them to closures, with a cache.
-- usage: lua5.4 interpreter.lua SCALE
local scale = assert(math.tointeger(tonumber(arg[1])), "usage: interpreter.lua SCALE")
local MODULUS = 1000003

local seed = 1
local function random(bound)
  seed = (seed * 48271) % 2147483647
  return seed % bound
end

local OPERATORS = {"+", "-", "*"}
local function generate(depth)
  if depth == 0 or random(8) == 0 then
    return random(2) == 0 and tostring(random(10000)) or "v" .. random(16)
  end
  return "(" .. generate(depth - 1) .. " " .. OPERATORS[random(3) + 1] .. " "
    .. generate(depth - 1) .. ")"
end

local function tokenize(source)
  local tokens = {}
  for word, symbol in source:gmatch("%s*(%w*)([-+*()]?)") do
    if word ~= "" then tokens[#tokens + 1] = {kind = "word", text = word} end
    if symbol ~= "" then tokens[#tokens + 1] = {kind = "symbol", text = symbol} end
  end
  return tokens
end

local function parse(tokens, at)
  if tokens[at].kind == "word" then return {word = tokens[at].text}, at + 1 end
  local left, operator_at = parse(tokens, at + 1)
  local right, close_at = parse(tokens, operator_at + 1)
  return {operator = tokens[operator_at].text, left, right}, close_at + 1
end

local function compile(tree)
  if tree.word then
    local name, number = tree.word, tonumber(tree.word)
    return function(scope) return number or scope[name] end
  end
  local left, right = compile(tree[1]), compile(tree[2])
  if tree.operator == "+" then
    return function(scope) return (left(scope) + right(scope)) % MODULUS end
  elseif tree.operator == "-" then
    return function(scope) return (left(scope) - right(scope)) % MODULUS end
  end
  return function(scope) return (left(scope) * right(scope)) % MODULUS end
end

local cache, checksum = {}, 0
for _ = 1, 32 * scale do
  local source = generate(2 + random(6))
  local tree = parse(tokenize(source), 1)
  local program = {source = source, tree = tree, run = compile(tree)}
  cache[random(15 * scale) + 1] = program
  local scope = {}
  for i = 0, 15 do scope["v" .. i] = random(1000) end
  local earlier = cache[random(15 * scale) + 1] or program
  checksum = (checksum * 31 + program.run(scope) + earlier.run(scope)) % 2147483647
end
print("checksum " .. checksum)
