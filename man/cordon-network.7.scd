cordon-network(7)

# NAME

cordon-network - the exact rules for allowed hosts, requests, proxies and published ports

# DESCRIPTION

A sandbox has only its own loopback interface. *--allow*, *--allow-private* and
*--publish* open exactly what they name, to every program in the sandbox. They
need no privileges and no other software.

Only the operator can give these grants, as options or in *--policy* files. They
cannot be combined with *--net host*, which shares the host's whole network.

# HOSTS

A host is written in one of four ways:

- A name. Case and a trailing dot make no difference. Write an international
  name in its xn-- form. A name that resolvers read as a number, such as 127.1,
  is refused.
- A wildcard. \*.example.com covers every name beneath example.com, but not
  example.com itself.
- An address. With a port, an IPv6 address is written [2001:db8::1]:443.
- \* alone, for *--allow* and *--deny*. It covers every name and address, and
  may have a port. It allows public addresses only.

Without a port, *--allow* opens ports 80 and 443, and *--deny* closes every
port. A denial beats every grant. A denied address also denies each name that
resolves to it. A denied name does not deny its addresses.

Cordon looks a name up, outside the sandbox, only when the command connects to
it. It uses _/etc/hosts_ and _/etc/resolv.conf_. It checks every address in the
answer, and connects to one of the addresses that it checked.

Public addresses
	Allowed by *--allow* and by *--allow-private*.

Loopback and private addresses, and those reserved for documentation and benchmarks
	Allowed only by *--allow-private*.

Link-local addresses, and those of cloud metadata services
	Allowed only by *--allow-private* with the address itself, never by a name.

Unspecified and multicast addresses
	Never allowed.

An IPv6 address that stands for an IPv4 address (mapped, NAT64 or 6to4) counts
as that IPv4 address.

*--allow-private localhost:5432* connects port 5432 of the sandbox's loopback to
the same port of the host's. The command therefore cannot listen on that port.
Apart from the name server's 127.0.0.53:53, no other TCP port is taken from the
command. Names such as app.localhost are the same host as localhost, so allowing
one of them opens the port under all such names.

# RULES

*--rule* '_method_[,_method_] _host_[:_port_]/_path_' allows no host by itself,
and a run is refused if its host is not allowed. The host may be a wildcard, but
not \* alone. The method \* stands for any but CONNECT. GET does not include
HEAD.

A rule without a port restricts every port of its host, so nothing but HTTP
passes there. A rule with a port restricts that port. A rule for port 80 or 443
also closes the other of the two, unless that has a rule too.

A request passes if it matches any rule. Otherwise it is answered with the
status 403, and the host is sent none of it. A WebSocket starts as a GET, and
can then send anything. Bodies are not read, and some frameworks let a POST's
form name another method, so a rule for POST may allow any method on its paths.
Over HTTP/1.1, a body that could pass for a request is the last of its
connection.

The path is compared after its percent escapes are decoded, in exact case and
without the query. A \* matches any characters, slashes included. Servers
disagree on the meaning of %2F, %25, %3F, %23, %3B, ";" and "//". So these match
only the same text in the rule, or a \* at its very end.

Whatever the rules say, a request is denied if it has:

- a path with a "." or ".." segment, a backslash or a control character, however
  often these are encoded;
- a path that starts with "//", has a broken escape, or is not UTF-8;
- a header that overrides the method, path or host, such as
  X-HTTP-Method-Override, X-Original-URL or X-Forwarded-Host, or the query
  parameter \_method;
- a body, if it is a GET or a HEAD;
- another host's name, or no clear end.

The built-in policies of registries have rules for GET and HEAD, and *npm* has
some for the POST of an audit. Those for one host are left out if your own
options or policy files allow that host by its exact name, with *--allow*, and
give it no rule. If they give it rules, those add to the built-in ones.

# HOW REQUESTS ARE READ

For a host that has a rule or a *--secret-for*, and for no other, the relay ends
the client's TLS and makes its own connection. It speaks TLS 1.2 and 1.3, and
HTTP/1.1 or HTTP/2, whichever the client and the host agree on. Bodies are
streamed. The only upgrade is to WebSocket, over HTTP/1.1.

The relay first checks the host's certificate against the system's authorities,
and those in your *SSL_CERT_FILE* and *SSL_CERT_DIR*. A host that fails is sent
no request, and the client gets the status 502 with the reason.

The client sees a certificate from an authority that is made for the run. That
can sign only for these hosts. Its certificate says so in name constraints,
which also cover the names beneath them. Programs trust it in these ways:

- It is added to the sandbox's view of the system's bundle, of Java's stores,
  and of the files that your tools' settings name outside the workspace.
- *SSL_CERT_FILE*, *REQUESTS_CA_BUNDLE*, *NODE_EXTRA_CA_CERTS* and similar
  variables name that bundle, or files in _/run/cordon-trust_. If one already names a file that
  the sandbox shows, it gets a copy of that file with the authority added.
- An image's files are left alone. The variables then name the host's bundle,
  and *JAVA_TOOL_OPTIONS* names a store for Java.

A client that pins a certificate or has only its own list of authorities fails,
and stderr says why. So does one whose project names a file of its own, as with
*cafile* in _.npmrc_. Point it at $SSL_CERT_FILE. The relay sends no client
certificate.

The secrets and the authority's key are in one process, the interceptor. It is
handed connections that are already made. It has no capabilities, and a seccomp
filter keeps it from opening files, making or connecting sockets, and starting,
signalling or tracing processes. It may use up to 1 GiB of memory. The relay's
other process, which makes the connections, has neither. It cannot write a file
or start a program, and where the kernel has Landlock, it can read only _/etc_
and the folder of _resolv.conf_.

# PUBLISHED PORTS

*--publish* serves a port of the sandbox at the host's 127.0.0.1 and ::1. Any
user of the host can connect to it. Cordon listens on no other port of the host,
except on the *sandbox-exec* backend.

# THE LOG

Cordon reports each denied host or request once on stderr, up to 20 a minute.
The receipt's *network* lists all of them in *denied*, and the hosts that the
command connected to in *reached*.

An entry with no port is a look-up. In *denied* its name is not allowed, and in
*reached* it was for records that the host's name server was asked for. An
allowed host that could not be reached is in neither list, and stderr says why.

For a host with a rule or a secret, *requests* counts the requests. If one was
denied, the host is in *denied* as well as in *reached*.

If *complete* is false, the log may lack entries, because the relay was killed
or exceeded one of the limits listed under LIMITS. *cordon verify* then ends
with the reason *egress_log_incomplete*.

# AN UPSTREAM PROXY

*--proxy* http://[_user_:_password_@]_host_[:_port_] sends the connections of
*--allow* through an HTTP proxy. It allows no host by itself. The hosts of
*--allow-private* are still reached directly. Your own proxy variables are
ignored.

Plain HTTP is forwarded to the proxy, unless its host has a rule or a secret.
Everything else is tunnelled with CONNECT.

The proxy is given the host's name, so the proxy chooses the address. Cordon
still denies a name that resolves to a private address on this machine. If this
machine cannot resolve the name, Cordon leaves it to the proxy, unless only \*
allows it.

A host is not logged as reached if the proxy refuses the tunnel or the password.
For plain HTTP, any other answer from the proxy may have come from the host
itself, so the host is logged as reached. It is also logged if there is no
answer at all.

The command never learns the proxy's password. Cordon replaces it with stars in
its own command line, in its messages, and in any answer of the proxy that
repeats it. *cordon policy* prints stars too, unless you add *--show-password*.
Digests, such as the receipt's *policy_digest*, are computed without the
password. Other users of the host can read the command line in the instant
before Cordon overwrites it, so on a shared host put the URL in a policy file.

# HOW CONNECTIONS ARE RELAYED

The sandbox is joined by a veth pair to a second network namespace. That
namespace has a listener for each allowed address and port. The relay, a process
on the host, takes each connection from there and makes its own connection to
the real host.

The sandbox has its own name server, which forwards no query for an address. It
answers each allowed name with a placeholder address. To every other name it
answers "no such name". A client that ignores proxies connects to the
placeholder address, and so reaches the relay.

Some clients refuse private addresses, so the placeholders for *--allow* look
public: they are in 28.198.0.0/16 and 3c63:6f72:646f::/112. Those for
*--allow-private* are in 198.18.0.0/16 and fd63:6f72:646f::/112. No packet for
any of them leaves the machine.

SRV, TXT and MX records of an allowed name come from the host's name server.
That includes names such as \_mongodb.\_tcp._name_, but not those that start
with \_http. A host that such a record names has to be allowed too.

The sandbox's name server answers UDP queries to port 53 of every address. So
look-ups work if a client has servers of its own, or if the host replaces
_/etc/resolv.conf_ during the run. A name server that the command starts has to
bind one address, with SO_REUSEADDR.

It answers over TCP too, as large answers need, at 127.0.0.53 and at every
address outside the loopback. If an address is allowed with port 53, TCP reaches
the real server there instead.

For clients that use a proxy, Cordon sets *https_proxy*, *HTTPS_PROXY*,
*HTTP_PROXY* and *no_proxy*. You can override one, as in *--env https_proxy=*.
Cordon does not set *http_proxy*, because BusyBox's *wget* would then ask the
relay to speak TLS on its behalf.

A CONNECT request that fails gets the status 403 or 502. After 32 of those
without a pause, the relay resets the connection instead, since *npm* would ask
again without end.

*npm* also waits 70 seconds to retry a download, whatever the error was. So if
the project's lockfile names a host that is not allowed, Cordon shortens that
wait to about a second, with *npm_config_fetch_retry_mintimeout* and
*npm_config_fetch_retry_maxtimeout*. A project with no such lockfile counts as
naming npm's public registry.

Connections that stay on this machine use TCP Reno, whatever the host's default
congestion control is. Connections to other machines use the default, and send
keep-alives while they are idle.

## What the relay checks

One address may serve many hosts. So the relay reads the server name of each TLS
connection and the Host header of each HTTP request, and denies the connection
or request if it names a host other than the one that the command connected to.
It also denies HTTP and TLS messages that different servers could read in
different ways.

Ports 80 and 443 carry only TLS, HTTP, and protocols that HTTP upgrades to. Port
443 also carries SSH.

On other ports any protocol may pass. If the first line could be an HTTP
request, such as "GET /key", a lenient web server might take it for one. The
relay then reads every later line, and checks each Host line and each URL that
is the second word of a line. It does so whatever bytes the method consists of,
and also after a PROXY protocol header. If the first line could not be a
request, the relay passes the rest on without inspecting it.

# ON THE SANDBOX-EXEC BACKEND

The *sandbox-exec* backend has no network namespace, so the relay is only an
HTTP proxy. It makes the same checks and keeps the same log. The command may
connect to one port of the host's loopback. *http_proxy* and *https_proxy*, in
lower and upper case, hold that port and a password made for the run. A client
that ignores them reaches nothing. *--publish*, *--rule* and *--secret-for* are
refused, and so are the policies of registries. On macOS, names are looked up by the system's resolver.

Other users of the host can connect to the port. Without the password they get
the status 407, and nothing that they send is logged or shown. If many of them
connect and send nothing, the oldest connections are dropped. Your own other
processes can read the password from the command's environment.

# LIMITS

- Only TCP is relayed. UDP, and therefore QUIC, reaches nothing.
- *ping* gets no answer from any host, allowed or not. Where _/proc/sys_ is
  read-only, as in some containers, it gets a false answer from every address.
- An allowed host can be sent anything that the command can read. With rules,
  it can still be sent anything in the query and headers of a request that
  matches one.
- For a host with no rule or secret, TLS is not decrypted. If a CDN routes by
  the encrypted Host header, or by an encrypted client hello, the command can
  reach the CDN's other customers. A TLS hello with no server name is let
  through, and so is a name sent after STARTTLS.
- Rules and denials hold for names. If the same server is allowed under another
  name or by its address, as with *--allow '\*'*, they do not hold there.
- On ports other than 80 and 443, the relay does not understand protocols other
  than HTTP and TLS. If such a protocol can name another host, as SMTP and SOCKS
  can, the allowed server decides where that leads.
- A client that sends the relay "GET https://..." is denied. The relay does not
  speak TLS on a client's behalf. Older versions of Axios do this, and work with
  *--env 'no_proxy=\*'*.
- The relay cannot read HTTP/2 without TLS. It denies such connections to the
  hosts of *--allow*, and lets them through to those of *--allow-private* that
  have no rule or secret.
- A client that ignores proxies sees its connection succeed before the relay has
  connected to the real host. If that then fails, the client sees a reset.
- A run can hold 8,192 connections at once, and look up 16,384 allowed names.
  Up to 4,096 of the connections may be to hosts with a rule or a secret. These
  numbers are smaller under a low hard limit on open files.
- The log holds 40,000 entries. The head of a request, or a TLS hello, may be up
  to 64 KiB.
- After the command exits, the run goes on until the data that it sent has been
  delivered. The relay gives up when the server has accepted nothing for 5 to 10
  seconds, after a minute in all, at *--timeout*, or on a signal. It then says
  so, and resets the connection so that the server cannot mistake part of an
  upload for the whole.
- The kernel must support veth. The *landlock* backend has no relay.

# SEE ALSO

*cordon-run*(1), *cordon-receipt*(5), *cordon-secrets*(7)
