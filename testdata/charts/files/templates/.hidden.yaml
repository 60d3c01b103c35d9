{{ fail "hidden templates are left out" }}
