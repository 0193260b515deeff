cordon-batch(5)

# NAME

cordon-batch - the requests and replies of cordon batch and libcordon

# REQUESTS

Each request is a JSON object on one line. Blank lines and lines that start with
// are skipped. The text is UTF-8, or UTF-16 with a byte-order mark. In a
string, \\udc80 to \\udcff stand for the bytes 0x80 to 0xff, as in Python.

*command*
	The program and its arguments, as a list. Required, except with *start*,
	*cp*, *snapshot* and *stop*.

*id*
	Any JSON value. Each line of output about this request repeats it.

*stdin*
	The command's input. By default it has none.

*policy*
	A *cordon-policy*(5), or a list of them. They are added to the options in
	order.

*encoding*
	How *stdin*, *stdout*, *stderr* and *data* are encoded: "utf-8", the
	default, or "base64".

*capture*
	How much of each stream the reply holds: a size, up to 1G. The default is
	8M. The rest is read and dropped. To end the run at that point instead, set
	*limits.output* in the policy.

*stream*
	If true, output is sent as it is produced, in separate lines before the
	reply.

The line *{"cancel":* _id_*}* sends SIGTERM to that request's command, and kills
it five seconds later. It has no reply of its own, and does nothing if the
request has already been answered.

# LASTING SANDBOXES

A request may have one of these keys.

*start*
	A name. It does what *cordon-start*(1) does, with the options and the
	request's *policy*. The sandbox stops when the batch or the pool ends.

*sandbox*
	A name. The *command* runs in that sandbox, as under *cordon-exec*(1). The
	*policy* may have only the fields of that program's options.

*cp*
	A list of two paths, as for *cordon-cp*(1).

*snapshot*
	A list of two names, as for *cordon-snapshot*(1). The reference is the reply's
	*stdout*.

*stop*
	A name. The reply is the receipt of the sandbox's whole life.

In a batch, a *start* or a *stop* waits for the earlier requests for its sandbox,
and later ones wait for it. Commands and copies may overlap.

Under a ceiling, *cp* and *snapshot* are refused, and a request reaches only the
sandboxes that its own batch or pool has started.

# LIMITS OF A REQUEST

- A line may have up to 16 MiB and 250,000 JSON values, nested up to 64 deep.
- A list of policies, and any list inside a policy, may have up to 20,000
  entries.
- A request's policies may together extend up to 256 files.

A request that exceeds a limit is *refused* at once, with its *id*. The next
line is read as usual.

# REPLIES

Each request gets one reply. It is a *cordon-receipt*(5) with these extra
members.

*id*, *stdout*, *stderr*
	The request's id, and the command's output.

*dropped_bytes*
	How many bytes of output were dropped because of *capture*. If the limit
	falls inside a character, that whole character is dropped.

*lossy*
	Present and true if the output had bytes that are not UTF-8. They are
	replaced by U+FFFD.

*line*
	The number of the input line, if that line was not a valid request. The
	outcome is then *refused*, and *id* is null if no id could be read.

*enforced.methods.start* is "warm" if the sandbox was built before the request.

A line of streamed output differs from a reply by having no *outcome*. A
character is never split between two such lines:

```
{"id": 7, "stream": "stdout", "data": "compiling..."}
```

# SEE ALSO

*cordon-batch*(1), *cordon-receipt*(5), *libcordon*(3)
