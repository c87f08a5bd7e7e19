-- Replaces the claim ARGV[1] with the result ARGV[2] for ARGV[3] seconds, and tells whether the claim was still there.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then
  return 0
end
redis.call('SET', KEYS[1], ARGV[2], 'EX', ARGV[3])
return 1
