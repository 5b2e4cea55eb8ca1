from app.deliveries import Routes
from app.jobs.job import Kind

ROUTES: Routes = {}
KINDS: tuple[Kind, ...] = ()
