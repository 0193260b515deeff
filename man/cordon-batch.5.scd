cordon-batch(5)

# NAME

cordon-batch - the requests and replies of cordon batch and libcordon

# REQUESTS

One JSON object a line, of at most 16 MiB and 250,000 values. Blank lines and those that start with
// are skipped. The text is UTF-8, or UTF-16 with a byte-order mark. In a string,
\\udc80 to \\udcff stand for the bytes 0x80 to 0xff, as in Python.

*command*
	The program and its arguments, as a list. Required.

*id*
	Any JSON value. It comes back in each line about this request.

*stdin*
	The command's input. By default it has none.

*policy*
	A *cordon-policy*(5), or a list of up to 20,000, added in order to the options.
	Together they extend at most 256 files.

*encoding*
	"base64" for *stdin*, *stdout*, *stderr* and *data*. The default is "utf-8".

*capture*
	How much of each stream the reply holds: a size, up to 1G. The default is 8M.
	The rest is read and dropped. To end the run instead, set *limits.output*.

*stream*
	If true, all output comes in lines of its own, before the reply.

The line *{"cancel":* _id_*}* sends that command SIGTERM, and kills it five
seconds later. It has no reply of its own, and does nothing if the request has
already been answered.

# REPLIES

Each request gets one: a *cordon-receipt*(5) with these members too.

*id*, *stdout*, *stderr*
	As above.

*dropped_bytes*
	How much output was past *capture*, with a character that it cut in two.

*lossy*
	Present and true if bytes that are not UTF-8 became U+FFFD.

*line*
	For a line that is not a valid request, its number. The outcome is *refused*,
	and *id* is null if it could not be read.

*enforced.methods.start* is "warm" if the sandbox was built before the request.

Streamed output has no *outcome*, and never splits a character:

```
{"id": 7, "stream": "stdout", "data": "compiling..."}
```

# SEE ALSO

*cordon-batch*(1), *cordon-receipt*(5), *libcordon*(3)
