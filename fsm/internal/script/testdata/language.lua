local a,b=1,2 a,b=b,a return {a,b}
local a,b,c=1,2,3 a,b,c=b,c,a return {a,b,c}
local t,i={},1 i,t[i]=i+1,20 return {i,t[1],t[2]}
local t={1,2} t[1],t[2]=t[2],t[1] return t
local a,b=1,2 a,b=3 local c,d=4,5,6 return {a,tostring(b),c,d}
local n=0 local function up() n=n+1 end pcall(error,'x') up() n=n+10 up() return n
local n=0 pcall(function() n=1 local _=nil<1 end) n=n+1 return (function() return n end)()
local get pcall(function() local x=5 get=function() x=x+1 return x end error('e') end) local a,b,c,d=1,2,3,4 return {get(),get()}
local n=0 xpcall(function() n=1 error('x') end,function() n=n+1 end) n=n+1 return n
local fs={} for i=1,3 do fs[i]=function() i=i+1 return i end end return {fs[1](),fs[1](),fs[2](),fs[3]()}
local fs={} for k,v in ipairs{5,6} do fs[k]=function() v=v+k return v end end return {fs[1](),fs[1](),fs[2]()}
local f while true do do local x=7 f=function() return x end break end end local y,z=8,9 return f()
local fs,i={},0 repeat local j=i fs[#fs+1]=function() j=j+1 return j end i=i+1 until j>=2 return {fs[1](),fs[3](),#fs}
local f=1 local f=function() return f end return f()
local function f(n) if n==0 then return 0 end return 1+f(n-1) end return f(10000)
local function f(n) if n==0 then return 'done' end return f(n-1) end return f(200000)
local function f() return f end local g=f f=5 return g()
local function f(a) a=a+1 return function() return function() a=a*2 return a end end end local g=f(1)() return {g(),g()}
local function f(a) local b=2 a=(tostring(a)) return {a,b} end return f(1)
local t,x={},1 x=t.missing and 2 return tostring(x)
local x,y=1,2 x=(y or x) and x+y return {x,nil or false,false or 3,1 and 2,not nil,not 0}
local t={} do local a,b,c=1,2,3 end for k in next,{7} do t[#t+1]=k end return t
local function f() return 1,2,3 end return {{f(),f()},{(f())},{f(),x=f()},{x=1,f()}}
local t={[2]='a','x','y',[3]='z'} return {#t,t[1],t[2],t[3]}
local t={1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,unpack{33,34}} return {#t,t[1],t[34]}
return {#{1,nil,3},#{nil,nil},#{1,2,nil},#{n=1},#'abc'}
local t={} t[3]=3 t[2]=2 t[1]=1 t[#t]=nil return #t
local t={} t[2^26-1]=1 t[2^53]=2 t[-1]=3 t[0.5]=4 t[0]=5 return {#t,t[2^26-1],t[2^53],t[-1],t[0.5],t[-0]}
local t={} for i=1,100 do t['k'..i]=i end local n=0 for k,v in pairs(t) do n=n+v t[k]=nil end return {n,next(t)==nil}
local function f(...) local a,b=... a=(...) return select('#',...),a,b,... end return {f(1,2,3)}
local function f(a,...) if a==0 then return ... end return f(a-1,a,...) end return {f(4)}
return {select('#',...),select(-1,1,2,3),select(2,1,2,3)}
return select(0)
local o={n=1} function o:add(k) self.n=self.n+k return self end function o.get() return o.n end return o:add(2):add(3).get()
local s='' for i='1',ARGV[1] do s=s..i end for i=3,1,-1 do s=s..i end for i=1,2,0.5 do s=s..i end return s
for i=1,{} do end
for i='x',1 do end
for i=1,2,nil do end
for k in 5 do end
return {'010'+0,'0x10'+0,'1e3'*1,' 5 '-1,-'2',010,0xff,10/'4'*10,'2'^'3','7'%'4'}
return {5%-3,-5%3,tostring(5.5%2),tostring(1%0),tostring(1e308%3),2^10,2^53,tostring(2^0.5),tostring(10^-3),tostring((-8)^(1/3))}
return {tostring(1/0),tostring(-1/0),tostring(0/0),tostring(1e15),tostring(1e100),tostring(1e-5),tostring(123456.789e3),tostring(2^63),1e14 ..'',-1.5 ..''}
local z=0 return {tostring(-z),tostring(z),tostring(1/-z)}
return {tonumber('1e3'),tonumber('0x1p4'),tonumber(' 12 '),tonumber('.5')*2,tonumber('5.'),tostring(tonumber('')),tostring(tonumber('1_0')),tostring(tonumber('0x')),tostring(tonumber('1e')),tostring(tonumber('inf')),tostring(tonumber('1e999')),tostring(tonumber('0b1')),tostring(tonumber('- 1')),tostring(tonumber(nil)),tostring(tonumber({}))}
return {tonumber('ff',16),tonumber('0xFF',16),tonumber('z',36),tonumber(' 101 ',2),tonumber(11,2),tostring(tonumber('2',2)),tostring(tonumber('-1',2))}
return tonumber()
return tonumber('1',99)
return {'a'<'b','a'<='a','b'>'a','a'>='b','a'=='a',1=='1','Z'<'a',''<'a',{}=={},string==string}
local a,b=1,2 return {a<b,a<=b,a>b,a>=b,a==b,a~=b,0/0==0/0,0/0<=0/0}
return 1<'2'
return ARGV[1]>5
local a,b=1,nil return a>=b
return {}<{}
return {pcall(function() return nil<1 end)}
local x return x+1
local t={} return 1+t.x
return ARGV[9]*2
return 'a'+1
local s='a' return -s
local t={} return t.a.b
local t={} t.a.b=1
local u return (function() return u.x end)()
local x return #x
return #5
local t={} return 'a'..t..'b'
local x return 'a'..'b'..x
return redis.call('GET','missing')..'x'
local x x()
local t={} t.f()
local t={} t:m()
return ('x'):nope()
local t={} t[nil]=1
return {[0/0]=1}
return {pcall(nil)}
return {pcall(next,{},1)}
local m={__add=function(a,b) return 1 end,__sub=function() return 2 end,__mul=function() return 3 end,__div=function() return 4 end,__mod=function() return 5 end,__pow=function() return 6 end,__unm=function() return 7 end,__concat=function(a,b) return type(a)..type(b) end,__len=function() return 9 end,__call=function(s,a,b) return a+b,10 end,__tostring=function() return 'me' end} local t=setmetatable({},m) return {t+1,1-t,t*t,t/'x',t%1,2^t,-t,t..1,'a'..'b'..t,#t,tostring(t),t(1,2)}
local m={__eq=function() return 1 end,__lt=function(a,b) return a.v<b.v end} local a,b=setmetatable({v=1},m),setmetatable({v=2},m) return {a==b,a~=b,a<b,a<=b,a>b,a=={},rawequal(a,b)}
local log={} local t=setmetatable({a=1},{__index=function(_,k) return k..'!' end,__newindex=log}) t.a=2 t.b=3 return {t.a,t.b,log.b,tostring(rawget(t,'b'))}
local t=setmetatable({},{__index=setmetatable({},{__index={x=5}}),__newindex=function(t,k,v) rawset(t,k,v*2) end}) t.y=2 return {t.x,t.y}
local t={} setmetatable(t,{__index=t}) return t.x
local t={} setmetatable(t,{__newindex=t}) t.x=1
local t=setmetatable({},{__metatable='no'}) return {getmetatable(t),pcall(setmetatable,t,{})}
return {getmetatable('').__index==string,getmetatable({})==nil,getmetatable(1)==nil,getmetatable(nil)==nil}
return setmetatable({})
error('boom')
error('boom',0)
error(42)
error()
error({err='MINE bad'})
error(redis.error_reply('LIMIT reached'))
return {pcall(error,{err='text'})}
return {select(2,pcall(error,{code=7})).code,pcall(error)}
local function f() error('up',2) end return {pcall(function() f() end)}
return {xpcall(function() return 1,2 end,error)}
return {xpcall(function() error('a') end,function(e) return e..'!' end)}
return {xpcall(function() redis.call('INCRBY','n','x') end,function(e) return e.err end)}
return {xpcall(error,error)}
assert(false)
assert(nil,'why')
return {assert(1,2,3)}
local function f() return 1+f() end return {pcall(f)}
x=1
function f() end
KEYS=1
return undefined
return {pcall(function() return os end)}
string.x=1
redis.call=nil
rawset(_G,'x',1)
setmetatable(_G,nil)
table.insert(math,1)
KEYS[1]='other' ARGV[3]='x' return {KEYS[1],#ARGV,_G.KEYS[1],_G._G.type(_VERSION),_VERSION,rawget(_G,'nope')==nil}
return {loadstring('return 1+...,KEYS[1]')(2)}
return {pcall(loadstring('error("x")'))}
local parts,i={'return ','5'},0 return load(function() i=i+1 return parts[i] end)()
return (loadstring('return ('))==nil
return {type(collectgarbage('count')),collectgarbage(),type(gcinfo())}
local t={} for i=1,7000 do t[i]=i end return {select('#',unpack(t)),#table.concat(t,','),math.max(unpack(t))}
return unpack({},1,1e6)
return {unpack({1,2,3},2),unpack({1,2,3},-1,-2)}
return {'\65\n\t\\\"',[[a]],[==[]]]==],"\0009"}
return 1e
return ...,function() return ... end
local n,t=1,{} local function up() n=n+1 return 10 end t[n]=up() return {n+up(),n%up(),n..up(),n==up()-4,({[n]=up()})[7],t[2]}
