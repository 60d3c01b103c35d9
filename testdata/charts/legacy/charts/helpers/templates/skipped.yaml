{{ fail "a library prints nothing, and this is not even parsed" 
