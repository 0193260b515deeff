cordon-secrets(7)

# NAME

cordon-secrets - where the value of a secret is redacted, and where it is not

# DESCRIPTION

*--secret* _name_[=_host-name_] passes a variable of the host to the command.
Cordon puts its value in no command line, policy, receipt, report or network
log.

If the variable is unset or empty, nothing runs. *cordon run* refuses, and
*cordon verify* ends with the reason *missing_credential*.

Redaction prevents accidents. It does not stop a hostile command, which can
print a secret backwards, write it to a file, or send it to an allowed host.

# OUTPUT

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

When it is given a secret, *cordon verify*:

- withholds what the stages and services print, unless you add *--keep-output*,
  which shows it redacted;
- keeps no artifacts.

With or without a secret, *cordon verify* works on a copy of the workspace,
whatever *--workspace-mode* says.

# SEE ALSO

*cordon-run*(1), *cordon-verify*(1), *cordon-network*(7)
