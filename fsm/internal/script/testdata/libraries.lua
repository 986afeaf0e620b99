return {('hello'):sub(2,-2),('hello'):sub(-3),('hello'):sub(0),('hello'):sub(4,2),('hello'):sub(-99,99),string.sub(12345,2,3),('hello'):sub(1.9,2.9)}
return {('aB1\200'):upper(),('aB1\200'):lower(),('abc'):reverse(),('ab'):rep(3),('ab'):rep(-1),('abc'):len(),string.char(65,0,255),('abc'):byte(1,-1)}
return {('abc'):byte(),('abc'):byte(-1),('abc'):byte(10)}
return string.char(256)
return string.sub()
return ('x'):rep({})
return {pcall(string.rep)}
local t={len=string.len} return t:len()
return {string.format('%5d|%-5d|%05d|%+d|% d|%.3d|%i|%d|%.0d',1,2,-3,4,5,6,7.9,'8',0)}
return {string.format('%x|%X|%#x|%#o|%o|%u|%08.3x|%#x|%c%c',255,255,255,8,8,3,10,0,65,66),string.format('%x',-1),string.format('%x',2^63)}
return {string.format('%f|%.2f|%10.3f|%-10.1f|%010.2f|%+.0f|%#.0f|%.0f',1.5,2.675,3.14159,2,-1.5,0.5,1,2.5)}
return {string.format('%e|%.2E|%g|%g|%g|%g|%.3g|%#g|%.17g|%G|%.0g|%g',12345.678,0.00012,1e5,1e6,1e-4,1e-5,1234.5,1.5,0.1,1e-10,15,0)}
return {string.format('%f|%5g|%05f|%E|%+f',1/0,-1/0,1/0,1/0,1/0),string.format('%.99f',1e-30),string.format('%f',1e40)}
return {string.format('%s|%5s|%-5s|%.2s|%s|%%|%3s|','a','b','c','def',1.5,'\195\169'),string.format('%q','a"\\\n\r\0b'),string.format('%s','a\0b')}
return string.format('%d','x')
return string.format('%d')
return string.format('%s',{})
return string.format('%s',nil)
return string.format('%y',1)
return string.format('%p',{})
return string.format('%100d',1)
return string.format('%.100f',1)
return string.format('%------d',1)
return {{('a.b'):find('.',1,true)},{('a.b'):find('%.')},{('abc'):find('b',-1)},{('abc'):find('')},{('abc'):find('',10)},{('abc'):find('(b)(c)')},{('abc'):find('^b',2)},{('a\0b'):find('\0b')}}
return {{('key:12:x'):match('^(%w+):(%d+)')},{('  x '):match('^%s*(.-)%s*$')},{('abc'):match('()b()')},{('f(a(b)c)d'):match('%b()')},{('THE (quick) fox'):match('%f[%l]%a+')},{('abab'):match('(ab)%1')},{('a-]'):match('[]-]+')},{('b^'):match('[^a][%^]')},{('a$b'):match('a$b')},{('ab'):match('x?a?b')}}
local t={} for k,v in ('a=1, b=2'):gmatch('(%w+)=(%w+)') do t[#t+1]=k..v end for w in ('ab'):gmatch('x*') do t[#t+1]=w end for w in ('^a'):gmatch('^a') do t[#t+1]=w end return t
return {{('hello'):gsub('l','L')},{('hello'):gsub('l','L',1)},{('abc'):gsub('','-')},{('abc'):gsub('%w*','<%0>')},{('ab'):gsub('(a)(b)','%2%1%%')},{('aaa'):gsub('^a','b')},{('ab'):gsub('%w',{a=1,b=false})},{('ab'):gsub('()(%w)',function(i,c) return c..i end)},{('ab'):gsub('a','%1')},{('ab'):gsub('a',5)}}
return ('a'):gsub('a','%2')
return ('a'):gsub('a',function() return {} end)
return ('a'):gsub('a',true)
return ('a'):find('[a')
return ('a'):find('%')
return ('a'):find('(a')
return ('a'):match('a)')
return ('a'):find('%1')
return ('a'):find('%b')
return ('a'):find('%fa')
return ('a'):find(('()'):rep(33))
local t={1,2} table.insert(t,3) table.insert(t,1,0) table.insert(t,3,9) return {table.remove(t),table.remove(t,1),t,table.getn(t),table.maxn({[7.5]=1,2}),select('#',table.remove({})),select('#',table.remove(t,9))}
local t={} table.insert(t,5,'x') return {#t,t[5]}
table.insert({},1,2,3)
table.insert(nil,1)
return {table.concat({1,'a',2.5},', '),table.concat({}),table.concat({1,2,3},'',2,3)}
return table.concat({1,{}})
return table.concat({1},'',1,2)
local a,b={3,1,2,10},{'b','a','C'} table.sort(a,function(x,y) return x>y end) table.sort(b) return {a,b}
table.sort({{},{}})
local n=0 table.foreach({1,x=2},function(k,v) n=n+v end) return {n,table.foreachi({4,5},function(i,v) if v==5 then return i end end)}
return {math.floor(-1.5),math.ceil('1.2'),math.abs(-3),math.max(1,'7',3),math.min(2,-1),math.sqrt(16),math.fmod(-7,3),math.pow(2,8),math.ldexp(1,4),tostring(math.huge),tostring(math.pi),math.deg(math.pi),tostring(math.rad(90)),math.frexp(8)}
local a,b=math.modf(-2.5) local c,d=math.modf(1/0) return {a,tostring(b),tostring(c),tostring(d)}
local t={} for _,f in ipairs{'exp','log','log10','sin','cos','tan','asin','acos','atan','sinh','cosh','tanh'} do for _,x in ipairs{0,0.3,1} do t[#t+1]=tostring(math[f](x)) end end return table.concat(t,' ')
return string.format('%.17g %.17g %.17g %.17g %.17g %.17g %.17g',math.exp(1),math.log(10),math.log10(1000),10^22,1.0001^1234.5,math.sin(1e22),math.atan2(-1,-2))
return math.floor()
return math.max()
return math.floor(false)
math.randomseed(42) return {math.random(100),math.random(5,9),tostring(math.random())}
return math.random(0)
return math.random(1,2,3)
return {bit.tobit(2^32+5),bit.tobit(-1),bit.tobit(2.5),bit.bnot(0),bit.band(255,15,7),bit.bor(1,2,4),bit.bxor(5,1),bit.lshift(1,31),bit.lshift(1,33),bit.rshift(-1,28),bit.arshift(-16,2),bit.rol(0x12345678,8),bit.ror(1,1),bit.bswap(0x12345678),bit.tohex(255),bit.tohex(-1,-4),bit.tohex(1,99),bit.tobit(1/0),bit.tobit(2^60),bit.band('3',1)}
return bit.band({},1)
return {cjson.encode({1,'a',true,cjson.null,{x=0.1}}),cjson.encode({}),cjson.encode({[1]=1,[3]=3}),cjson.encode({[0]=1}),cjson.encode(nil),cjson.encode('/"\\\0\31\127\200\n'),cjson.encode(1e15),cjson.encode(2^53),cjson.encode(1/3)}
return cjson.encode({[100]=1})
return cjson.encode({[true]=1})
return cjson.encode(type)
return cjson.encode(1/0)
return cjson.encode()
local t={} t[1]=t return cjson.encode(t)
local v=cjson.decode(' {"a":[1,-2.5e1,null,{"b":"\\u00e9\\ud83d\\ude00\\n\\/"}],"c":false} ') return {v.a[1],v.a[2],v.a[3]==cjson.null,type(v.a[3]),v.a[4].b,v.c==false,#v.a}
return {cjson.decode('0x1F'),cjson.decode('010'),cjson.decode('+1'),tostring(cjson.decode('-Infinity')),cjson.decode('1.'),cjson.decode(12),cjson.decode('null')}
local t={} for i,s in ipairs{'','{','[1,]','{"a"}','{"a":1,}','{1:2}','[1 2]','"a','"\\x"','"\\ud800"','tru','-','1 2','[1e]','{"a":1]','0x','.5','nul','\0\0'} do t[i]=select(2,pcall(cjson.decode,s)) end return t
return cjson.decode(('['):rep(1001))
return cjson.decode(false)
return {cjson.encode_max_depth(),cjson.decode_max_depth(),cjson.encode_number_precision(),cjson.encode_keep_buffer(),cjson.encode_invalid_numbers(),cjson.decode_invalid_numbers(),cjson.encode_sparse_array()}
cjson.encode_sparse_array(true) cjson.encode_number_precision(3) cjson.encode_invalid_numbers('null') local s=cjson.encode({{[100]=1},1/3,1/0}) cjson.encode_sparse_array(false) cjson.encode_number_precision(14) cjson.encode_invalid_numbers(false) return s
cjson.encode_number_precision(15)
cjson.x=1
