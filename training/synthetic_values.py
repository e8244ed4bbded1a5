"""Synthetic harmless values that hold quotes, brackets, slashes or the words of SQL and shells."""

from random import Random

from synthetic_payloads import RULES, expanded, in_context

HARMLESS = {name: RULES[name] for name in ("tld", "q")} | {
    "value": "«search»¦«search»¦«prose»¦«prose»¦«name»¦«link»¦«link»¦«path»¦«path»¦«json»¦«list»"
    "¦«list»¦«code»¦«code»¦«agent»¦«rich»¦«short»¦«short»¦«broken»",
    "broken": "«path»«stray»¦«link»«stray»¦«path»«stray» «words»¦«blob»«stray»«blob»¦«blob»«stray»",
    "stray": ')¦).¦"¦\'¦",¦\');¦")¦>¦;¦(¦|¦$¦) «w»("«w»")¦/"«w»/"¦\\¦"«w»";',
    "blob": "«r»«r»«r»¦«r»«blob»¦«r»/«blob»¦«r»AAAA«blob»¦«r»_«blob»",
    "any": "«w»¦«w»¦«w»¦«n»¦«term»",
    "term": "select¦union¦order¦drop¦table¦update¦delete¦insert¦from¦where¦and¦or¦not¦like¦null¦all"
    "¦script¦alert¦cat¦ping¦sleep¦echo¦type¦net¦user¦admin¦password¦java¦javascript¦windows¦id"
    "¦document¦cookie¦image¦frame¦style¦group¦by¦having¦count¦version¦system¦file¦true¦false",
    "words": "«any»¦«any» «any»¦«any» «any» «any»¦«any» «words»",
    "search": '"«words»"¦"«words»" «words»¦"«words»" OR "«words»"¦«words» AND («words» OR «words»)'
    "¦«w»'s «words»¦«words» -«w» site:«w».«tld»¦«words» & «words»¦«n»\" «words»¦«n»' «words»"
    "¦'«words»'¦«words» («n»)¦«w»:\"«words»\" AND «w»:[«n» TO *]¦«words» < $«n»¦«words» > «n»"
    "¦how to select «words» from «words»¦«w» union «words»¦c++ «words»; c# «words»"
    "¦«words» | «words»"
    "¦'«w»' or '«w»'¦«w»s' and «w»s' «words»¦«words» -- «words»¦«words» order by «w»¦«words»...",
    "prose": "«opening» «words»«stop»¦«opening» «words», «opening» «words»«stop»¦«prose» «prose»",
    "opening": "I'm¦it's¦don't¦we'll select¦can't¦you're¦that's¦l'«w» d'«w»¦the «w»s'"
    '¦he said "«words»"'
    "¦rock 'n' roll¦(see «w»)¦thanks;¦«w» & «w»¦50% «w»¦the '90s¦please¦#«n»",
    "stop": ".¦!¦?¦...¦ :)¦ ;-)¦ <3¦ -- «w»¦.\n¦.\r\n\r\n¦ :(¦ -> «w»",
    "name": "O'«w»¦«w» O'«w»¦d'«w»¦«w» «w» <«w»@«w».«tld»>¦\"«w», «w»\" <«w»@«w».«tld»>¦«w» («w»)"
    "¦+«n» («n») «n»-«n»¦«w»'s¦«w» & «w», Inc.¦«n»'«n»\"¦«w» \"«w»\" «w»¦«w»\\«w»¦é«w»'é",
    "link": "https://«w».«tld»«path»¦http://www.«w».«tld»«path»?«query»¦«path»?«query»¦«query»"
    "¦https://«w».«w».«tld»/«w»?«query»&redirect_uri=https://«w».«tld»/«w»?«query»#«w»",
    "query": "«any»=«any»¦«any»=«short»¦«query»&«query»¦«any»=«list»¦«query»&&«w»=¦q=«search»"
    "¦«w»=«n»;«w»=«w»¦«w»=«code»",
    "path": "/«any»/«any»«ending»¦/«any»«path»¦/wiki/«w»_(«w»)¦/«w»'s_«w»«ending»"
    "¦/«w»;jsessionid=«hex»"
    "¦/«w»/«w» («n»)«ending»¦/«w»/../«w»«ending»¦/cgi-bin/«w».cgi¦/bin/«w»«ending»¦/«w»/«list»"
    "¦/«w»/«w»(«n»)/«w»¦/«w»('«w»')/$value¦/«w»/{{«w».«w»}}¦/«w»;«w»=«n»;«w»=«w»;ord=«n»¦/«w»/$«w»"
    "¦/etc/designs/«w»«ending»¦/windows/«w»«ending»¦/«w»/«w»...«w»¦/«w»/./«w»«ending»¦/«w»///«w»",
    "ending": "¦/¦.html¦.php¦.js¦.css¦.png¦.jpg¦.pdf¦.xml¦.aspx¦.ini¦.exe¦.txt",
    "json": "{«members»}¦[«item»,«item»]¦{«members»¦\"«any»\":«item»,«members»}¦{«w»:«n»,«w»:'«w»'}"
    "¦{'«w»': '«words»', '«w»': «n»}¦['«w»','«w»']¦«w»({«members»})",
    "members": '"«any»":«item»¦"«any»": «item», «members»¦"«any»":«item»,«members»',
    "item": '«n»¦"«words»"¦true¦null¦{«members»}¦[«n»,«n»]¦"«link»"¦""',
    "list": "«any»|«any»¦«any»;«any»¦«any»|«list»¦«any»;«list»¦«w»=«any»; «w»=«any»¦«n»x«n»|«n»x«n»"
    "¦«n»||«w»|||«n»¦«w»:«n»|«w»:«n»¦|«w»|¦«w»=(«w»)|«w»=(«w» «w»)¦«w»=«n»;¦(«n».«n», -«n».«n»)",
    "code": "${«w»}¦{«w»}¦{{«w»}}¦$«w»$¦[«w»]¦${«w»_«w»}¦«w» eq '«w»' and «w» gt «n»¦«w»(«w»,«w»)"
    "¦contains(«w»,'«w»')¦rgba(«n»,«n»,«n»,0.«n»)¦ctl00$«w»$«w»¦{«hex»-«hex»}¦W/\"«hex»\""
    "¦query «w»($id: ID!) { «w»(id: $id) { «w» «w» } }¦{ «w» { id «w» } }¦«w»>=«n»¦«w»<«n»"
    '¦sum(rate(«w»{«w»="«w»"}[«n»m])) by («w»)¦C:\\Users\\«w»\\«w»«ending»¦../«w»/«w»«ending»'
    "¦C:\\Program Files (x86)\\«w»\\«w».exe¦(«w»:(«w»:'«w»',«w»:!t))¦«hex»--«hex»--"
    "¦<«hex»@«w».«tld»>"
    "¦div.«w» > a:nth-child(«n»)¦Mon Jan «n» «n» «n»:«n»:«n» GMT+«n» («w» Standard Time)¦«n»..«n»"
    '¦javascript:void(0)¦javascript:;¦(<«w»:«hex»>)¦<http://«w».«tld»«path»>; rel="«w»"',
    "agent": "Mozilla/5.0 («system») «product» (KHTML, like Gecko) «product» «product»"
    "¦«product» («system»)¦Mozilla/5.0 (compatible; «product»; +http://«w».«tld»/«w».html)"
    '¦«w»\'s «product» <«w»@«w».«tld»>¦"«w»";v="«n»", "Not;A=Brand";v="«n»"¦\'«agent»\'',
    "system": "Windows NT «n».«n»; Win64; x64¦X11; Linux x86_64"
    "¦Linux; U; Android «n»; «w» Build/«w»"
    "¦Macintosh; Intel Mac OS X «n»_«n»¦«w»; «w»; «product»",
    "product": "«w»/«n».«n»¦Chrome/«n».«n».«n»¦AppleWebKit/«n».«n»¦curl/«n».«n»¦Wget/«n».«n»",
    "rich": "<p>«prose»</p>¦<p>«words» <strong>«words»</strong> «prose»</p>¦«prose»<br>«prose»"
    "¦<ul><li>«words»</li><li>«words»</li></ul>¦«words» <em>«w»</em> «words»"
    "¦**«w»** and `«w»` «prose»"
    '¦<p>«prose» <a href="https://«w».«tld»/«w»">«words»</a></p>¦«words» <b>«w»</b> «words»',
    "short": "«w»'¦'«w»¦«n»'¦(«w»)¦«w»;¦«w»|¦$«n»¦«n»$¦\"«w»\"¦{}¦()¦«w»\n¦«w»..¦...¦--¦«w»--¦|¦;"
    "¦<¦>¦'"
    '¦"¦\\¦«w»\\¦«w»)¦(«n»)¦«w»\t«w»¦<«w»>¦""¦\'\'¦$¦«n»;«n»¦«n»|«n»¦*/*',
    "hex": "«n»a«n»f¦c«n»e«n»b«n»¦«hex»d«n»",
}


def harmless_values(number: int, words: list[str]) -> list[str]:
    random = Random("harmless")
    values = [expanded("value", HARMLESS, words, random) for _ in range(number)]
    return [in_context(value, words, random) for value in values]
