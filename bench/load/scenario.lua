-- What the load scripts share: each gives a route and a way to make a body from random ids.

local RESULTS = 10
local ids = {}

-- Anything but a short plain integer is quoted, so that 007 and 64-bit ids arrive unchanged.
local function to_json(id)
  if id == "0" or (#id <= 15 and id:match("^[1-9]%d*$")) then
    return id
  end
  local escaped = id:gsub('[%c"\\]', function(character)
    return string.format("\\u%04x", character:byte())
  end)
  return '"' .. escaped .. '"'
end

local function read_ids(path)
  assert(path, "name a file with one id a line: wrk -s SCRIPT URL -- FILE")
  for line in io.lines(path) do
    local id = line:gsub("\r$", "")
    if id ~= "" then
      ids[#ids + 1] = to_json(id)
    end
  end
  assert(#ids > 0, path .. " holds no ids")
end

local function random_id()
  return ids[math.random(#ids)]
end

return function(route, make_fields)
  local threads = 0

  -- Without a seed of its own, every thread would send the same requests.
  function setup(thread)
    threads = threads + 1
    thread:set("seed", threads)
  end

  function init(args)
    math.randomseed(seed)
    read_ids(args[1])
    wrk.headers["Content-Type"] = "application/json"
  end

  function request()
    local body = "{" .. make_fields(random_id) .. ',"num_recommendations":' .. RESULTS .. "}"
    return wrk.format("POST", route, nil, body)
  end
end
