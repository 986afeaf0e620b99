return
return {KEYS,ARGV}
return {1,2.9,-2.9,'x',true,false,{},{{1}},type,nil,5}
return {ok='fine\r\nreally'}
return {err='WRONG it is\r\n'}
return {err='plain'}
return {{err='ERR inner'},{ok='OK'},{ok=1,5},{err=1,6}}
return {{double=1.5},{double=3},{double=1/0},{big_number='12\n3'},{verbatim_string={format='md',string='a\nb'}},{map={a=1}},{set={b=true}},{map={}},{double='1'}}
return setmetatable({},{__index=function() return 'x' end})
redis.setresp(3) return {true,false}
redis.setresp(3) redis.call('HSET','h','f','v') return {redis.call('GET','missing')==nil,redis.call('HGETALL','h').map.f,redis.call('HGETALL','h'),#redis.call('MGET','a','b')}
redis.setresp(4)
redis.setresp()
return {redis.call('SET','k',5),redis.call('incr','k'),redis.call('MGET','k','missing'),redis.call('GET','missing')==false,redis.call('PING').ok}
redis.call('SET','k','x') return redis.call('INCR','k')
redis.call('SET','k','x') return redis.pcall('INCR','k')
redis.call('SET','k','x') return {pcall(redis.call,'INCR','k')}
return redis.call()
return redis.pcall()
return redis.call('GET',{})
return redis.pcall('GET',nil)
return redis.call('SET','k',true)
local t={} for i=1,5000 do t[i]='k'..i end return redis.call('DEL',unpack(t))
return {redis.call('ECHO',5),redis.call('ECHO',-0.5),redis.call('ECHO',2^53),redis.call('ECHO',1/0)}
return {redis.error_reply('A b'),redis.error_reply('-A b'),redis.error_reply('word'),redis.error_reply(''),redis.error_reply(1),redis.error_reply('A b\r\n').err}
return {redis.status_reply('S t'),redis.status_reply()}
return {redis.sha1hex(''),redis.sha1hex(12),redis.sha1hex({})}
return redis.sha1hex()
return {redis.log(redis.LOG_DEBUG,'a',1)}
redis.log(1)
redis.log('x','y')
return {redis.replicate_commands(),redis.set_repl(redis.REPL_ALL)}
redis.set_repl(9)
return {redis.LOG_DEBUG,redis.LOG_VERBOSE,redis.LOG_NOTICE,redis.LOG_WARNING,redis.REPL_NONE,redis.REPL_AOF,redis.REPL_SLAVE,redis.REPL_REPLICA,redis.REPL_ALL}
local a=1¶local b=2¶¶error('four')
local function f()¶return nil+1¶end¶f()
redis.call('SET','k','x')¶local n=redis.call(¶'INCR',¶'k')
#!lua¶error('two')
#!lua flags=no-writes,allow-oom,allow-stale,no-cluster,allow-cross-slot-keys¶return 1
#!lua flags=¶return 1
#!lua flags=bad¶return 1
#!lua name=x¶return 1
#!js¶return 1
#!lua
