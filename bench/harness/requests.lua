-- Request generators for wrk. The first script argument selects one, which returns request n.
local generators = {}

-- Checks the names in the file at `path`, cyclically.
function generators.check(path, query)
  local requests = {}
  for name in io.lines(path) do
    requests[#requests + 1] = "GET /v1/check?name=" .. name .. (query or "")
      .. " HTTP/1.1\r\nHost: localhost\r\n\r\n"
  end
  return function(n) return requests[n % #requests + 1] end
end

-- Claims or holds new names for new owners. Scrambled, since ascending keys insert faster.
function generators.claim(prefix, suffix)
  local headers = " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    .. "Authorization: Bearer " .. os.getenv("DIBS_TOKEN") .. "\r\nContent-Length: "
  return function(n)
    local scrambled = n * 40692 % 2147483399
    local name = string.char(97 + n % 26, 97 + scrambled % 26) .. scrambled .. prefix .. thread_id
    local body = '{"name":"' .. name .. '"}'
    return "PUT /v1/owners/id-" .. name .. (suffix or "") .. headers .. #body .. "\r\n\r\n" .. body
  end
end

local thread_count = 0
function setup(thread)
  thread_count = thread_count + 1
  thread:set("thread_id", thread_count)
end

local build_request, request_index
function init(args)
  build_request = generators[args[1]](args[2], args[3])
  request_index = thread_id * 50021
end

function request()
  request_index = request_index + 1
  return build_request(request_index)
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"replies":%d,"rejected":%d,"lost":%d,"microseconds":%d,"p99":%d}',
    summary.requests, errors.status, errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration, latency:percentile(99)))
end
