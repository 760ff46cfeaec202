-- Sends the requests of a file in turn. Each line has a route, a space and a JSON body.
-- wrk -s bench/load/requests.lua http://127.0.0.1:8000 -- requests.txt
local requests = {}
local sent = 0

function init(args)
  wrk.headers["Content-Type"] = "application/json"
  assert(args[1], "name a file of requests: wrk -s SCRIPT URL -- FILE")
  for line in io.lines(args[1]) do
    local route, body = line:match("^(%S+) (.*)$")
    requests[#requests + 1] = wrk.format("POST", route, nil, body)
  end
  -- So that one run does not ask for the same users as the last.
  math.randomseed(os.time())
  sent = math.random(#requests)
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
