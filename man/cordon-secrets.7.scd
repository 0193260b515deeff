cordon-secrets(7)

# NAME

cordon-secrets - where the value of a secret goes, and where it is redacted

# DESCRIPTION

*--secret* _name_[=_host-name_] passes a variable of the host to the command.
*--secret-for* gives it to one server instead. Cordon puts the value of neither
in a command line, policy, receipt, report or network log.

If the variable is unset or empty, nothing runs. *cordon run* refuses, and
*cordon verify* ends with the reason *missing_credential*.

# A SECRET FOR ONE HOST

With *--secret-for* _host_[:_port_] _name_[=_host-name_], the variable _name_
holds cordon-_name_-placeholder, and the value is never in the sandbox. The host
has to be allowed, and may be a wildcard such as \*.example.com. Without a port,
the secret is for ports 80 and 443. If neither is allowed, it is for the ports
that are. Repeat the option to give one secret to several hosts.

The value is one line of up to 16 KiB, and loses the white space around it. A
run is refused if another option would pass the same variable in.

The relay replaces the placeholder in the values of request headers, up to 32
times in a request, and inside the base64 of Basic authorization. It replaces
nothing in Host, a path, a query, a body or a trailer. It follows no redirect: a
client that does sends the other host the placeholder.

The value is sent only over TLS, to a server that has proved its name. The
exception is a host of *--allow-private* at a loopback or private address, which
also gets it over plain HTTP. Otherwise a plain request keeps the placeholder,
and stderr says why.

In that host's replies, stars overwrite the value: in headers, bodies, trailers
and WebSocket messages. That covers the value itself, in upper or lower case,
escaped for JSON, percent-encoded, in hexadecimal, and in base64 or base64url.
Any run of 16 or more letters and digits in it is also overwritten by itself,
but for its first two. So use a value that does not occur in downloads.

To search replies, the relay asks the host not to compress them. One that is
compressed all the same is answered with the status 502. In a stream, the end of
an unfinished line is delayed by up to 40 ms.

These limits remain:

- While the run lasts, the command can do at that host whatever the token
  permits, such as asking it for another token. Limit that with *--rule*.
- A host that repeats a header in some other form, such as cut short, in ranges
  or inside an archive, gives the value away. So does one that passes headers on
  to a place of the client's choice.
- If a host pauses in the middle of the value, up to three of its characters
  pass. A host that echoes a stream as it arrives lets the command time its
  guesses at the rest.
- A token that signs a request, as AWS's keys do, cannot work this way.

# OUTPUT

The rest of this page is about *--secret*. Redaction prevents accidents. It does
not stop a hostile command, which can print the value backwards, write it to a
file, or send it to an allowed host.

In stdout and stderr, Cordon replaces each of these forms with "[redacted]". It
does so even if the command splits the value across several writes.

Plain text
	The value itself. Also the value without the white space around it, and the
	value with its newlines turned into CRLF or into spaces.

Quoted
	With the backslash escapes of JSON, Python or a shell, as *set -x* prints
	them.

One line of a multi-line secret
	Each line of 16 or more characters, whether plain, quoted or
	percent-encoded.

Percent-encoded
	With any of its characters encoded, in upper or lower case, and with + for a
	space.

base64 and base64url
	Also as part of a longer encoded text, such as a Basic authorization header,
	and also when wrapped into lines.

Hexadecimal
	In upper or lower case, and also when spaced or wrapped.

Cut short
	The first four or more characters of any of these forms, if the output ends
	there.

Cordon holds output back only while that output could be the start of a secret.
It does not hold back a finished line just because the line's last three
characters could be such a start. So if a secret that is wrapped over several
lines begins at the very end of a line, up to three of its characters are shown.

Files that the command writes are not redacted. Nor are descriptors passed with
*--keep-fd*.

# RECEIPTS

A receipt's *command* and *reason* are redacted, however the run ends. Where
Cordon cannot be sure that it knows every secret, it leaves *command* empty.
That happens when:

- the run is refused before its policy files have been read;
- a ceiling forbids one of the run's secrets;
- a request to *cordon batch* or the library was malformed, never started, or
  lost the process that supervised it.

If a secret is named only in a policy file that was never read, Cordon does not
know it, and cannot keep it out of *reason*.

# VERIFY

Setup and the stages get the secrets. Services do not. A _cordon.json_ cannot
ask for one.

When it is given a *--secret*, *cordon verify*:

- withholds what the stages and services print, unless you add *--keep-output*,
  which shows it redacted;
- keeps no artifacts.

With or without a secret, *cordon verify* works on a copy of the workspace,
whatever *--workspace-mode* says.

# SEE ALSO

*cordon-run*(1), *cordon-verify*(1), *cordon-network*(7)
