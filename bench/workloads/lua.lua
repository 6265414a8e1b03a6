-- Tables, closures, strings, sorting and garbage, in a quantity that the argument gives.
local function tree(depth)
  if depth == 0 then return {} end
  return { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

local function words(count)
  local list, seed = {}, 1
  for i = 1, count do
    seed = (seed * 1103515245 + 12345) % 2147483648
    list[i] = string.format("w%x", seed % 5000)
  end
  return list
end

local total, rounds = 0, 4 * tonumber(arg[1] or 1)
local share = math.min(rounds, 1)
for _ = 1, math.ceil(rounds) do
  total = total + size(tree(15 + math.floor(math.log(share, 2))))
  local list, counts = words(math.floor(30000 * share)), {}
  table.sort(list, function(a, b) return a > b end)
  for word in table.concat(list, " "):gmatch("%w+") do
    counts[word] = (counts[word] or 0) + 1
  end
  for word, count in pairs(counts) do
    total = total + #word:upper() * count
  end
end
print(total)
