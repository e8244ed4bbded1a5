"""Domains and ports at which regular or heavy traffic is nothing to wonder at, and the opposite."""

# Makers of systems, browsers, security and office software. None lets the public serve its own
# content from these domains at will; their rented clouds and CDNs are therefore not listed.
VENDORS = frozenset(
    """
    adobe.com adobe.io amazon.com android.com apple.com apple-dns.net atlassian.com avast.com
    avg.com backblaze.com bing.com bitdefender.com bitdefender.net box.com canonical.com
    carbonite.com cisco.com cloudsink.net crashplan.com datadoghq.com debian.org digicert.com
    docker.com docker.io dropbox.com eset.com facebook.com fbcdn.net fedoraproject.org firefox.com
    fortinet.net globalsign.com gmail.com google.com googleapis.com googlevideo.com grammarly.com
    gstatic.com gvt1.com gvt2.com icloud-content.com icloud.com instagram.com kaspersky.com
    lastpass.com lencr.org linkedin.com live.com mcafee.com meraki.com microsoft.com
    microsoftonline.com mozilla.com mozilla.net mozilla.org msftconnecttest.com msftncsi.com msn.com
    mzstatic.com netflix.com nflxvideo.net norton.com nvidia.com office.com office.net office365.com
    okta.com outlook.com pki.goog redhat.com salesforce.com samsung.com sectigo.com sentinelone.net
    sharepoint.com signal.org skype.com slack.com sophos.com spotify.com steampowered.com
    symantec.com trendmicro.com ubuntu.com webex.com whatsapp.com whatsapp.net windows.com
    windowsupdate.com xboxlive.com youtube.com zoom.us
    """.split()
)
# Where anyone can drop a file, or get a name for a server, without saying who they are.
ANONYMOUS_SERVICES = (
    *"0x0.st bashupload.com catbox.moe file.io filebin.net gofile.io mega.co.nz mega.nz".split(),
    *"pixeldrain.com temp.sh transfer.sh webhook.site ddns.net duckdns.org hopto.org".split(),
    *"ngrok-free.app ngrok.io no-ip.org portmap.io serveo.net trycloudflare.com zapto.org".split(),
)
# Mail, MQTT, SIP, XMPP, push messages, AMQP and CoAP.
POLLED_PORTS = frozenset(
    (110, 143, 993, 995, 1883, 8883, 5060, 5061, 5222, 5223, 5228, 5671, 5683, 5684)
)
# Those, and the web, names, time, files, backups, streaming and VPNs.
USUAL_PORTS = POLLED_PORTS.union(
    (21, 22, 25, 53, 80, 123, 443, 465, 500, 587, 853, 873, 990, 1194, 1935, 3478, 4500, 51820)
)
# Feeds name these by mistake, for one bad page or customer among millions.
SHARED_SERVICES = (
    *"akamai.net amazonaws.com azure.com bit.ly cloudflare.com discord.com discordapp.com".split(),
    *"cdn.discordapp.com docs.google.com drive.google.com github.com gitlab.com".split(),
    *"googleusercontent.com onedrive.live.com pastebin.com raw.githubusercontent.com".split(),
    *"storage.googleapis.com t.co t.me twitter.com wikipedia.org windows.net x.com".split(),
)
PUBLIC_RESOLVERS = "1.0.0.1 1.1.1.1 8.8.4.4 8.8.8.8 9.9.9.9 208.67.220.220 208.67.222.222".split()
