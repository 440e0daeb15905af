"""How long models take to load, and how many can be served from too little memory."""
