"""x"""

TAG = "preflight"
