# Uses redis-rb in the way that the first argument names.
require 'redis'

$stdout.sync = true

def expect(got, want)
  raise "got #{got.inspect}, want #{want.inspect}" unless got == want
end

def commands(addr, limiter_script)
  db, other = Array.new(2) { Redis.new(url: "redis://#{addr}") }
  expect db.incr('hits'), 1
  expect db.incrbyfloat('share', 0.5), 0.5
  expect db.pipelined { |pipeline| 2.times { pipeline.incr('hits') } }, [2, 3]
  expect db.hincrby('calls', '/a', 4), 4
  expect db.hgetall('calls'), { '/a' => '4' }
  expect db.evalsha(db.script(:load, limiter_script), keys: ['rate'], argv: [5]), [5, 60]
  2.times { expect db.call('ONCE', 'event-1', 'INCR', 'hits'), 4 }
  expect db.scan_each(match: 'h*').to_a, ['hits']
  expect db.info['role'], 'master'

  add_ten = -> { db.multi { |transaction| transaction.incrby('balance', 10) } }
  expect db.watch('balance') { other.incr('balance') && add_ten.call }, nil
  expect db.watch('balance') { add_ten.call }, [11]
end

def increment(addr, key, settings)
  options = { 'defaults' => {}, 'careful' => { reconnect_attempts: 0 } }.fetch(settings)
  Redis.new(url: "redis://#{addr}", **options).incr(key)
end

# Prints each count, and ends once it has counted through a second node.
def failover(key, *addrs)
  sentinels = addrs.map { |addr| addr.split(':') }.map { |host, port| { host: host, port: port.to_i } }
  db = Redis.new(url: 'redis://tally', sentinels: sentinels)
  first = db.info('raft')['raft_name']
  puts "using #{first}."
  loop do
    begin
      name = db.info('raft')['raft_name']
      puts db.incr(key)
      return if name != first
    rescue Redis::BaseError => e
      warn e
    end
    sleep 0.01
  end
end

send(*ARGV)
